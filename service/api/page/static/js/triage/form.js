// The attack and benign buttons with their note. It is never drawn again, only brought up to date,
// so no answer from the service can take the focus or the text from it.

import { fill, h } from "../lib/dom.js";
import { capital, count } from "../lib/format.js";

const NOTE_CHARACTERS = 2000;

export class VerdictForm {
  #buttons = new Map();
  #clear;

  /** `events` has `mark(verdict)`, `typed(note)`, `finished()` and perhaps `clear()`. */
  constructor(label, events) {
    this.note = h("textarea", {
      rows: 1,
      maxlength: NOTE_CHARACTERS,
      placeholder: label,
      "aria-label": label,
      oninput: () => events.typed(this.note.value),
      onkeydown: (event) => {
        if (event.key !== "Enter" || event.shiftKey || event.isComposing) return;
        event.preventDefault();
        events.finished();
      },
    });
    for (const verdict of ["attack", "benign"]) {
      const onclick = firstClick(() => events.mark(verdict));
      this.#buttons.set(verdict, h(`button.${verdict}`, { onclick }));
    }
    this.#clear = h("button.quiet", { onclick: firstClick(events.clear) }, "Clear");
    this.element = h("div.verdict", [...this.#buttons.values()], this.#clear, this.note);
  }

  get isTyping() {
    return document.activeElement === this.note;
  }

  /** With `selected`, the buttons say that they mark that many findings. */
  show({ verdict, note, selected }) {
    for (const [name, button] of this.#buttons) {
      const text = selected ? `${capital(name)} (${count(selected)})` : capital(name);
      const key = h("kbd", { "aria-hidden": "true" }, name[0].toUpperCase());
      if (button.firstChild?.data !== text) fill(button, text, key);
      button.ariaPressed = String(name === verdict);
    }
    this.#clear.hidden = !verdict;
    this.note.hidden = note === undefined;
    if (this.note.value !== note) this.note.value = note ?? "";
  }
}

// The first click moves on, so the second of a double click would land on an unread finding.
const firstClick = (action) => (event) => event.detail <= 1 && action();
