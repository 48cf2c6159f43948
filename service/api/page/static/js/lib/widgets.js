// Small pieces of markup that several views use.

import { fill, h } from "./dom.js";
import { capital, count } from "./format.js";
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

/** A drop-down list. `options` maps each value to its text. */
export function choice(name, options, chosen = "", label = capital(name)) {
  const option = ([value, text]) => h("option", { value, selected: value === chosen }, text);
  const entries = Object.entries(options);
  // The address may hold a value that is not on offer, and what is in force must show.
  if (!Object.hasOwn(options, chosen)) entries.push([chosen, visible(chosen)]);
  return h("select", { name, "aria-label": label }, entries.map(option));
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

/** Shows a modal dialog, and resolves to whether the button named `action` closed it. */
export function ask(title, content, action) {
  const dialog = h("dialog", { "aria-label": title });
  const buttons = h(
    "div.actions",
    action ? h("button.primary", { value: "yes" }, action) : null,
    h("button", { autofocus: true }, action ? "Cancel" : "Close"),
  );
  fill(dialog, h("form.stack", { method: "dialog" }, h("h2", title), content, buttons));
  document.body.append(dialog);
  dialog.showModal();
  return new Promise((resolve) => {
    dialog.addEventListener("close", () => {
      dialog.remove();
      resolve(dialog.returnValue === "yes");
    });
  });
}

/** Calls `action` with a form's fields, as an object, in place of submitting it. */
export function onSubmit(form, action) {
  form.addEventListener("submit", (event) => {
    event.preventDefault();
    action(Object.fromEntries(new FormData(form)));
  });
  return form;
}
