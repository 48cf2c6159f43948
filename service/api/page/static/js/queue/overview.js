// The head of the queue: which day it is, how that day went, and the exports.

import { fill, h } from "../lib/dom.js";
import * as format from "../lib/format.js";
import { queryString } from "../lib/route.js";
import { visible } from "../lib/sent.js";
import { figures } from "../lib/widgets.js";

const EXPORTS = {
  csv: "CSV, for a spreadsheet",
  jsonl: "JSON Lines, for a SIEM",
  addresses: "Client addresses, one a line",
};
const MOST_EXPORTED = 100_000;
// The worker folds every few seconds, so a shorter lag is not worth a word.
const NOTABLE_LAG_SECONDS = 30;

/** A date field between buttons that skip to the nearest days with traffic. */
export function dayPicker(day, { days, today, timezone }, go) {
  const skip = (label, arrow, target) =>
    h("button", { "aria-label": label, disabled: !target, onclick: () => go(target) }, arrow);
  const field = h("input", { type: "date", value: day, max: today, "aria-label": "Day" });
  // A date that is being typed changes with each digit, so that one waits for Enter.
  let isTyping = false;
  field.addEventListener("pointerdown", () => (isTyping = false));
  field.addEventListener("keydown", ({ key }) => {
    if (key === "Enter") go(field.value);
    else isTyping = true;
  });
  field.addEventListener("change", () => isTyping || go(field.value));
  return h(
    "div.day",
    h("h1.unseen", `Queue for ${day}`),
    skip(
      "Previous day with traffic",
      "‹",
      days.findLast((other) => other < day),
    ),
    field,
    skip(
      "Next day with traffic",
      "›",
      days.find((other) => other > day),
    ),
    h("span.muted", `${day === today ? "Today" : format.longDay(day)}, ${timezone}`),
  );
}

export function dayFigures({ requests, malicious, review }) {
  return figures([
    ["Requests", format.count(requests)],
    ["Flagged", format.count(malicious)],
    ["Findings", format.count(review.findings)],
    ["Reviewed", format.count(review.attack + review.benign)],
    ["Precision", format.percent(review.precision)],
  ]);
}

export function proxyNotice(proxies) {
  const advice = "Log the visitors’ own addresses, or scanners cannot be told apart.";
  const addresses = visible(proxies.join(", "));
  return proxies.length ? h("p.notice", `Looks like a proxy: ${addresses}. ${advice}`) : null;
}

export function lagNotice({ requests, seconds, worker_alive: isAlive, error }) {
  const waiting = `Not in the queue yet: ${format.plural(requests, "request")}.`;
  if (error) return h("p.notice", `The worker failed: ${visible(error)}. ${waiting}`);
  if (!isAlive) return h("p.notice", `No worker is running. ${waiting}`);
  if (seconds < NOTABLE_LAG_SECONDS) return null;
  return h("p.notice", `The worker is ${Math.round(seconds)} seconds behind. ${waiting}`);
}

/** A button whose menu exports whatever `currentQuery()` selects when it is opened. */
export function exportMenu(currentQuery) {
  const menu = h("div.menu", { id: "exports", popover: true, onclick: () => menu.hidePopover() });
  const link = ([name, text]) => {
    const address = `review/export${queryString({ ...currentQuery(), format: name, k: MOST_EXPORTED })}`;
    return h("a", { href: address, download: true }, text);
  };
  function place({ currentTarget }) {
    const { bottom, left } = currentTarget.getBoundingClientRect();
    fill(menu, Object.entries(EXPORTS).map(link));
    menu.style.top = `${bottom + 4}px`;
    menu.style.left = `min(${left}px, 100vw - 15rem)`;
  }
  return [h("button", { popovertarget: "exports", onclick: place }, "Export"), menu];
}
