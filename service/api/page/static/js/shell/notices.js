// What is wrong with the service, above every view: any of them may be incomplete because of it.

import * as api from "../lib/api.js";
import { h, update } from "../lib/dom.js";
import * as format from "../lib/format.js";
import { poll } from "../lib/timing.js";
import { sent, visible } from "../parts/sent.js";

const POLL_MS = 10_000;
// The worker folds every few seconds, so a shorter lag is not worth a word.
const NOTABLE_LAG_SECONDS = 30;

/** Updates the notices, and resolves to today, the time zone and the days that hold traffic. */
export function lookAtService() {
  const calendar = api.get("scores/days", { limit: 1 });
  calendar.then(
    ({ lag, unread_sources: sources }) => show(lagNotice(lag), sources.map(sourceNotice)),
    (error) => show(notice(`${visible(error.message)} What is on screen may be out of date.`)),
  );
  return calendar;
}

/** Keeps looking. A view can listen for the event "calendar" on the window. */
export function watchService() {
  const look = async () =>
    dispatchEvent(new CustomEvent("calendar", { detail: await lookAtService() }));
  poll(look, POLL_MS);
}

const show = (...notices) => update(document.querySelector(".notices"), notices);
const notice = (...content) => h("p.notice", content);

function lagNotice({ requests, seconds, worker_alive: isAlive, error }) {
  const waiting = requests
    ? `Recorded, but in no view yet: ${format.plural(requests, "request")}.`
    : "New requests will wait for it.";
  if (error) return notice(`The worker failed: ${visible(error)}. ${waiting}`);
  if (!isAlive) return notice(`No worker is running. ${waiting}`);
  if (seconds < NOTABLE_LAG_SECONDS) return null;
  return notice(`The worker is ${format.count(Math.round(seconds))} seconds behind. ${waiting}`);
}

function sourceNotice({ name, skipped_in_a_row: skipped, example }) {
  return notice(
    `Every line from ${visible(name)} is being skipped (${format.count(skipped)} so far). `,
    ["Name its format with ", h("code", "--log-format"), " or ", h("code", "?log_format="), ". "],
    example && ["For example: ", sent(example)],
  );
}
