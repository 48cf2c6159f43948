// The rows of the queue, with a cursor and a selection. A change redraws only the rows it touches.

import { fill, h } from "../lib/dom.js";
import { drawRow, emptyRow } from "./row.js";

export class FindingList {
  findings = [];
  #byId = new Map();
  #rows = new Map();
  #selected = new Set();
  #cursor = -1;
  #body = h("div", { role: "rowgroup" });
  #selectAll = h("input", { type: "checkbox", "aria-label": "Select all" });
  #events;

  /** `events` has `moved()`, `opened()` and `selected()`, and `stateOf(finding)` as `Triage` has. */
  constructor(events) {
    this.#events = events;
    this.#selectAll.addEventListener("change", () => this.selectAll(this.#selectAll.checked));
    const heading = (name, style) => h(`div.${style}`, { role: "columnheader" }, name);
    this.element = h(
      "div.findings",
      { role: "grid", "aria-label": "Findings", "aria-multiselectable": "true" },
      h(
        "div.row.headings",
        { role: "row" },
        heading([this.#selectAll, h("span.unseen", "Selected")], "pick"),
        heading("Finding", "what"),
        heading("Requests", "number"),
        heading("Clients", "number"),
        heading("Score", "number.optional"),
        heading("Last seen", "number.optional"),
      ),
      this.#body,
    );
  }

  get current() {
    return this.findings[this.#cursor];
  }

  get selection() {
    return [...this.#selected];
  }

  find(id) {
    return this.#byId.get(id);
  }

  /** Whether the cursor's row has been scrolled out of the window. */
  isCursorAway() {
    const { top, bottom } = this.#rows.get(this.current).getBoundingClientRect();
    return bottom < 0 || top > innerHeight;
  }

  /**
   * Replaces the rows, and keeps the selection and the focus. The cursor goes to the finding `id`
   * if it is there, or else to the top.
   */
  show(findings, id) {
    const hadFocus = this.#body.contains(document.activeElement);
    const selected = this.selection;
    const row = (index) => emptyRow((event) => this.#clicked(event, index));
    this.findings = findings;
    this.#byId = new Map(findings.map((finding) => [finding.id, finding]));
    this.#rows = new Map(findings.map((finding, index) => [finding, row(index)]));
    this.#cursor = -1;
    this.#selected.clear();
    for (const finding of findings) this.redraw(finding);
    fill(this.#body, [...this.#rows.values()]);
    this.moveTo(findings.indexOf(this.find(id)));
    this.#select(
      selected.flatMap((old) => this.find(old.id) ?? []),
      true,
    );
    if (hadFocus) this.focus();
  }

  moveTo(index) {
    this.#markCurrent(false);
    this.#cursor = Math.max(0, Math.min(index, this.findings.length - 1));
    this.#markCurrent(true);
    this.#rows.get(this.current)?.scrollIntoView({ block: "nearest" });
    this.#events.moved();
  }

  step(rows) {
    this.moveTo(this.#cursor + rows);
    this.focus();
  }

  focus() {
    this.#rows.get(this.current)?.focus({ preventScroll: true });
  }

  redraw(finding) {
    drawRow(this.#rows.get(finding), finding, this.#events.stateOf(finding));
  }

  toggle(finding) {
    if (finding) this.#select([finding], !this.#selected.has(finding));
  }

  selectAll(chosen) {
    const findings = chosen ? this.findings : this.selection;
    this.#select(findings, chosen);
  }

  #select(findings, chosen) {
    for (const finding of findings) {
      if (chosen) this.#selected.add(finding);
      else this.#selected.delete(finding);
      const row = this.#rows.get(finding);
      row.ariaSelected = String(chosen);
      row.querySelector("input").checked = chosen;
    }
    const { size } = this.#selected;
    this.#selectAll.checked = size > 0 && size === this.findings.length;
    this.#selectAll.indeterminate = size > 0 && size < this.findings.length;
    this.#events.selected();
  }

  #markCurrent(isCurrent) {
    const row = this.#rows.get(this.current);
    if (!row) return;
    row.tabIndex = isCurrent ? 0 : -1;
    row.ariaCurrent = isCurrent ? "true" : null;
  }

  #clicked(event, index) {
    if (event.shiftKey) {
      const [from, to] = [this.#cursor, index].sort((a, b) => a - b);
      this.#select(this.findings.slice(from, to + 1), true);
    } else if (event.target.closest(".pick")) {
      this.toggle(this.findings[index]);
    }
    this.step(index - this.#cursor);
    if (!event.shiftKey && !event.target.closest(".pick")) this.#events.opened();
  }
}
