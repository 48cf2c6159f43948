// The attack and benign buttons with their note, for one finding or for a selection.

import { h } from "../lib/dom.js";
import { capital } from "../lib/format.js";

const NOTE_CHARACTERS = 2000;

/** Calls `mark(verdict, note)`. A finding that has a verdict can also be cleared, with null. */
export function verdictForm(mark, current = null, note = "") {
  const input = h("input", {
    value: note,
    maxlength: NOTE_CHARACTERS,
    placeholder: "Note (optional)",
    "aria-label": "Note for the verdict",
    onkeydown: ({ key }) => key === "Enter" && finishNote(),
  });
  const button = (verdict) =>
    h(
      `button.${verdict}`,
      { "aria-pressed": String(verdict === current), onclick: () => mark(verdict, input.value) },
      capital(verdict),
      h("kbd", { "aria-hidden": "true" }, verdict[0].toUpperCase()),
    );

  function finishNote() {
    if (current) mark(current, input.value);
    else input.blur(); // so that A or B gives the verdict
  }

  const clear = current && h("button.quiet", { onclick: () => mark(null) }, "Clear");
  return h("div.verdict", button("attack"), button("benign"), input, clear);
}
