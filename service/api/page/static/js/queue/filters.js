// The queue's toolbar. Its fields carry the names that the address uses.

import { h } from "../lib/dom.js";
import { capital } from "../lib/format.js";
import { terms } from "../lib/terms.js";
import { choice, fieldsOf, onSubmit, searchField, tick } from "../parts/forms.js";

const TYPING_PAUSE_MS = 300;
const VERDICTS = {
  "": "Day’s queue",
  none: "To review",
  attack: "Marked attack",
  benign: "Marked benign",
  any: "Any, also known",
  ignored: "Ignored",
};
const ORDERS = { "": "By priority", score: "By score", novelty: "By novelty" };

/** The toolbar, which calls `onChange` with its non-empty fields. */
export function filterBar(params, onChange) {
  const search = (name, label) => searchField(name, label, params[name]);
  const box = (name, label) => tick(name, label, !!params[name]);
  const outcomes = Object.fromEntries(terms.outcomes.map((name) => [name, capital(name)]));
  const form = h(
    "form.filters",
    { role: "search", autocomplete: "off", spellcheck: "false" },
    search("text", "Search URLs"),
    search("client", "Client or subnet"),
    search("host", "Host"),
    choice("kind", { "": "Any kind", ...terms.kinds }, params.kind),
    choice("outcome", { "": "Any outcome", ...outcomes }, params.outcome),
    choice("verdict", VERDICTS, params.verdict),
    choice("by", ORDERS, params.by, "Order"),
    box("new", "New only"),
    box("missed", "Missed by rules"),
    box("unflagged", "Include unflagged"),
    h("button", { hidden: true }), // Enter submits a form of several fields only if it has a button
  );

  let timer;
  function changed() {
    clearTimeout(timer);
    onChange(fieldsOf(form));
  }
  form.addEventListener("input", ({ target }) => {
    // What is merely unusual is not flagged, so this order would otherwise show none of it.
    if (target.name === "by" && target.value === "novelty") form.elements.unflagged.checked = true;
    clearTimeout(timer);
    timer = setTimeout(changed, target.type === "search" ? TYPING_PAUSE_MS : 0);
  });
  return onSubmit(form, changed);
}

/** The address's filters as parameters of `/review/top-k` and `/review/export`. */
export function toQuery({ unflagged, missed, ...filters }) {
  return {
    ...filters,
    ...(filters.verdict === "ignored" && { verdict: "any", ignored: true }),
    suspicious: unflagged ? null : true,
    rule_flagged: missed ? false : null,
  };
}
