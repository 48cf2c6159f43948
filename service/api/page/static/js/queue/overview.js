// The head of the queue: which day it is, how that day went, and the exports.

import { fill, h } from "../lib/dom.js";
import * as format from "../lib/format.js";
import { href, queryString } from "../lib/route.js";
import { visible } from "../parts/sent.js";
import { figures } from "../parts/widgets.js";

const EXPORTS = {
  csv: "CSV, for a spreadsheet",
  jsonl: "JSON Lines, for a SIEM",
  ecs: "Elastic Common Schema",
  addresses: "Block list: addresses",
  nginx: "Block list: nginx",
  crowdsec: "Block list: CrowdSec",
};
const MOST_EXPORTED = 100_000;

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
    ["Reviewed", format.count(review.reviewed)],
    ["Precision", format.percent(review.precision)],
  ]);
}

export function proxyNotice(proxies) {
  const advice = "Log the visitors’ own addresses, or scanners cannot be told apart.";
  const addresses = visible(proxies.join(", "));
  return proxies.length ? h("p.notice", `Looks like a proxy: ${addresses}. ${advice}`) : null;
}

/** Says why the finding that a link names is not simply one of the rows. */
export function linkNotice(id, finding) {
  if (finding)
    return h("p.notice.quiet", "The first row is the linked finding, which this list leaves out.");
  const text = `No finding has the id ${visible(id)} now. Its day may have expired. `;
  return h("p.notice", text, h("a", { href: href("verdicts") }, "Verdicts"), " are kept.");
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
