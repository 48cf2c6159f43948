// Decides what a key or a button marks: the selection if there is one, or else the cursor's row.

import { fill, h, update } from "../lib/dom.js";
import { plural } from "../lib/format.js";
import { visible } from "../parts/sent.js";
import { VerdictForm } from "./form.js";
import { Triage } from "./triage.js";

const SELECTION = "selection"; // in place of an id, for the draft of the selection's note

export class Desk {
  #count = h("strong", { role: "status" });
  #problem = h("div", { role: "alert" });
  #drafts;
  #list;
  #events;
  #single;
  #several;

  /** `events` has `changed()`, `saved()`, `leftNote()` and `isDetailShown()`. */
  constructor(list, drafts, events) {
    this.#list = list;
    this.#drafts = drafts;
    this.#events = events;
    this.triage = new Triage(drafts, {
      find: (id) => list.find(id),
      changed: (ids) => this.#redraw(ids),
      saved: events.saved,
    });
    const mark = (verdict) => this.mark(verdict);
    this.#single = new VerdictForm("Note for the verdict", {
      mark,
      clear: () => this.#clear(),
      typed: (note) => this.triage.type(list.current, note),
      finished: () => this.#finishNote(),
    });
    this.#several = new VerdictForm("Note to add to each", {
      mark,
      typed: (note) => drafts.set(SELECTION, { note: note || undefined }),
      finished: () => list.focus(),
    });
    const cancel = h("button.quiet", { onclick: () => list.selectAll(false) }, "Cancel");
    this.form = h("div.stack", this.#single.element, this.#problem);
    this.bulkBar = h("div.bulk", { hidden: true }, this.#count, this.#several.element, cancel);
    this.unsaved = h("div");
  }

  /** Whether a note is being written for the cursor's row. */
  get isTyping() {
    return this.#single.isTyping;
  }

  /** Brings both forms up to date with the cursor and the selection. */
  show() {
    const { current, selection } = this.#list;
    const selected = selection.length;
    const state = current ? this.triage.stateOf(current) : {};
    this.#single.show(selected ? { selected } : state);
    this.#several.show({ note: this.#drafts.get(SELECTION).note ?? "" });
    this.bulkBar.hidden = !selected;
    fill(this.#count, `${plural(selected, "finding")} selected`);
    const onclick = () => this.triage.dismiss(this.#list.current.id);
    const dismiss = h("button.small", { onclick }, "Dismiss");
    const text = state.problem && h("span", `Not saved: ${visible(state.problem)}`);
    update(this.#problem, text && h("p.notice.failed.spread", text, dismiss));
  }

  /** Says how many rows hold a verdict that was not saved. A toast alone is easily missed. */
  showUnsaved() {
    const count = this.#failed().length;
    const button = h("button.small", { onclick: () => this.#showNextUnsaved() }, "Show");
    const text = `Not saved: the verdict on ${plural(count, "finding")}.`;
    update(this.unsaved, count > 0 && h("p.notice.failed.spread", text, button));
  }

  mark(verdict) {
    const list = this.#list;
    if (list.selection.length) {
      this.triage.mark(list.selection, verdict, this.#drafts.get(SELECTION).note);
      this.#drafts.set(SELECTION, { note: undefined });
      list.selectAll(false);
      list.focus();
    } else if (list.current) {
      const isInSight = this.#events.isDetailShown() || !list.isCursorAway();
      if (isInSight) this.triage.mark([list.current], verdict);
      list.step(isInSight ? 1 : 0);
    }
  }

  undo() {
    this.#moveTo(this.#list.find(this.triage.undo()) ?? this.#list.current);
  }

  focusNote() {
    (this.#list.selection.length ? this.#several : this.#single).note.focus();
  }

  #clear() {
    this.triage.clear(this.#list.current);
    this.#events.leftNote();
  }

  // The cursor stays, so that A or B goes to the finding that the note is about.
  #finishNote() {
    const { current } = this.#list;
    const { verdict, isEdited } = this.triage.stateOf(current);
    if (verdict && isEdited && !current.covered_by) this.triage.mark([current], verdict);
    this.#events.leftNote();
  }

  #failed() {
    return this.#list.findings.filter((finding) => this.triage.stateOf(finding).problem);
  }

  #showNextUnsaved() {
    const failed = this.#failed();
    this.#moveTo(failed[(failed.indexOf(this.#list.current) + 1) % failed.length]);
  }

  #moveTo(finding) {
    this.#list.moveTo(this.#list.findings.indexOf(finding));
    this.#list.focus();
  }

  #redraw(ids) {
    for (const id of ids) if (this.#list.find(id)) this.#list.redraw(this.#list.find(id));
    this.showUnsaved();
    this.#events.changed();
  }
}
