// Small pieces of markup that several views use.

import { h } from "../lib/dom.js";
import { count, plural } from "../lib/format.js";
import { visible } from "./sent.js";

export function outcomeBadge({ outcome, status }) {
  if (outcome === "unknown") return status ? h("span.badge", `status ${status}`) : null;
  return h("span.badge", { "data-outcome": outcome }, outcome);
}

export const verdictBadge = (verdict) => h("span.badge", { "data-verdict": verdict }, verdict);

/** Headline numbers, from `[name, value, alarming]`. */
export function figures(entries) {
  const figure = ([name, value, alarming]) =>
    h(alarming ? "div.alarming" : "div", h("dt", name), h("dd", value));
  return h("dl.figures", entries.map(figure));
}

/** A list of `[name, value]`, without the entries that have no value. */
export function facts(entries) {
  const known = entries.filter(([, value]) => value);
  return h(
    "dl.facts",
    known.map(([name, value]) => [h("dt", name), h("dd", value)]),
  );
}

/** A table whose columns are `{name, cell: (item) => content, numeric}`. */
export function table(label, columns, items) {
  const style = (column) => ({ class: column.numeric ? "number" : null });
  const heading = (column) => h("th", { scope: "col", ...style(column) }, column.name);
  const cells = (item) => columns.map((column) => h("td", style(column), column.cell(item)));
  const rows = items.map((item) => h("tr", cells(item)));
  return h(
    "div.scrolls",
    { tabindex: 0, role: "group", "aria-label": label },
    h("table", h("thead", h("tr", columns.map(heading))), h("tbody", rows)),
  );
}

/** "1–100 of 250" with links to the neighbouring pages, or nothing when one page holds all. */
export function pager({ offset, size, total }, hrefAt) {
  if (offset === 0 && total <= size) return null;
  const end = Math.min(offset + size, total);
  return h(
    "p.actions",
    h("span.muted", `${count(Math.min(offset + 1, end))}–${count(end)} of ${count(total)}`),
    offset > 0 && h("a", { href: hrefAt(Math.max(offset - size, 0)) }, "Previous page"),
    end < total && h("a", { href: hrefAt(end) }, "Next page"),
  );
}

export const problem = (error) => h("p.problem", { role: "alert" }, visible(error.message));

/** Says `text` of an empty list, unless what would fill it may be waiting for the worker. */
export function nothingFound(text, lag) {
  if (!lag.requests) return h("p.muted", text);
  const waiting = plural(lag.requests, "recorded request");
  return h("p.muted", `Nothing so far, but the worker has yet to read ${waiting}.`);
}
