// The rows of the queue, with a cursor and a selection. A change redraws only the rows it touches.

import { fill, h } from "../lib/dom.js";
import * as format from "../lib/format.js";
import { highlighted, visible } from "../lib/sent.js";
import { outcomeBadge, verdictBadge } from "../lib/widgets.js";

// A row has one line for the URL, which must reach the payload however long the URL is.
const LEAD_CHARACTERS = 44;
const TAIL_CHARACTERS = 160;

export class FindingList {
  findings = [];
  #rows = new Map();
  #selected = new Set();
  #cursor = -1;
  #body = h("div", { role: "rowgroup" });
  #selectAll = h("input", { type: "checkbox", "aria-label": "Select all" });
  #events;

  /** `events` has `moved(finding)`, `opened()` and `selected(count)`. */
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

  /** Replaces the rows. The cursor goes to the finding `id` if it is there, or else to the top. */
  show(findings, id) {
    this.findings = findings;
    this.#rows = new Map(findings.map((finding, index) => [finding, this.#row(finding, index)]));
    this.#cursor = -1;
    fill(this.#body, [...this.#rows.values()]);
    this.selectAll(false);
    this.moveTo(findings.findIndex((finding) => finding.id === id));
  }

  moveTo(index) {
    this.#markCurrent(false);
    this.#cursor = Math.max(0, Math.min(index, this.findings.length - 1));
    this.#markCurrent(true);
    this.#rows.get(this.current)?.scrollIntoView({ block: "nearest" });
    this.#events.moved(this.current);
  }

  step(rows) {
    this.moveTo(this.#cursor + rows);
    this.focus();
  }

  focus() {
    this.#rows.get(this.current)?.focus({ preventScroll: true });
  }

  redraw(finding) {
    const row = this.#rows.get(finding);
    if (!row) return;
    row.classList.toggle("reviewed", finding.verdict !== null);
    fill(row.querySelector(".headline"), headline(finding));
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
      if (!row) continue;
      row.ariaSelected = String(chosen);
      row.querySelector("input").checked = chosen;
    }
    const { size } = this.#selected;
    this.#selectAll.checked = size > 0 && size === this.findings.length;
    this.#selectAll.indeterminate = size > 0 && size < this.findings.length;
    this.#events.selected(size);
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

  #row(finding, index) {
    const cell = (style, ...content) => h(`div.${style}`, { role: "gridcell" }, ...content);
    const onclick = (event) => this.#clicked(event, index);
    return h(
      finding.verdict ? "div.row.reviewed" : "div.row",
      { role: "row", tabindex: -1, "aria-selected": "false", "data-id": finding.id, onclick },
      cell("pick", h("input", { type: "checkbox", tabindex: -1, "aria-label": "Select" })),
      cell("what", h("div.headline", headline(finding)), highlighted(oneLine(finding.explanation))),
      cell("number", format.count(finding.count)),
      cell("number", finding.clients ? format.count(finding.clients) : format.NOTHING),
      cell("number.optional", format.score(finding.score)),
      cell("number.optional", format.clock(finding.last_seen)),
    );
  }
}

function headline(finding) {
  const origin = [finding.clients === 1 && finding.client_samples[0], finding.host];
  return [
    h("strong", finding.explanation.title),
    outcomeBadge(finding),
    finding.new && finding.suspicious && !finding.verdict && h("span.badge.accent", "new"),
    finding.verdict && verdictBadge(finding.verdict),
    finding.known && h("span.badge", "known"),
    h("span.origin", visible(origin.filter(Boolean).join(" → "))),
  ];
}

function oneLine({ before, payload, after }) {
  if (!payload) return { before: before.slice(0, TAIL_CHARACTERS), payload, after: "" };
  const half = LEAD_CHARACTERS / 2;
  const isLong = before.length > LEAD_CHARACTERS;
  const lead = isLong ? `${before.slice(0, half)}…${before.slice(-half)}` : before;
  return { before: lead, payload, after: after.slice(0, TAIL_CHARACTERS) };
}
