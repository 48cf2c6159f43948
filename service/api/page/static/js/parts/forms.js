// Fields and dialogs.

import { fill, h } from "../lib/dom.js";
import { capital } from "../lib/format.js";
import { given } from "../lib/route.js";
import { visible } from "./sent.js";

/** A drop-down list. `options` maps each value to its text. */
export function choice(name, options, chosen = "", label = capital(name)) {
  const option = ([value, text]) => h("option", { value, selected: value === chosen }, text);
  // An object lists keys that are numbers first, but "any" belongs at the top.
  const entries = Object.entries(options).sort(([a], [b]) => (b === "") - (a === ""));
  // The address may hold a value that is not on offer, and what is in force must show.
  if (!Object.hasOwn(options, chosen)) entries.push([chosen, visible(chosen)]);
  return h("select", { name, "aria-label": label }, entries.map(option));
}

export function searchField(name, label, value) {
  return h("input", { name, type: "search", value, placeholder: label, "aria-label": label });
}

export function tick(name, label, checked) {
  return h("label", h("input", { name, type: "checkbox", value: "true", checked }), label);
}

/** A form's fields that are not empty, as an object. */
export const fieldsOf = (form) => given(Object.fromEntries(new FormData(form)));

/** Calls `action` with a form's fields, in place of submitting it. */
export function onSubmit(form, action) {
  form.addEventListener("submit", (event) => {
    event.preventDefault();
    // So that the next search replaces this one.
    if (document.activeElement.type === "search") document.activeElement.select();
    action(fieldsOf(form));
  });
  return form;
}

/** Shows a modal dialog, which removes itself once it is closed. */
export function showDialog(title, ...content) {
  const dialog = h("dialog", { "aria-label": title, onclose: () => dialog.remove() });
  document.body.append(fill(dialog, h("div.stack", h("h2", title), content)));
  dialog.showModal();
  return dialog;
}

/** Asks in a dialog, and resolves to whether the button named `action` closed it. */
export function ask(title, content, action) {
  const buttons = h(
    "form.actions",
    { method: "dialog" },
    action ? h("button.primary", { value: "yes" }, action) : null,
    h("button", { autofocus: true }, action ? "Cancel" : "Close"),
  );
  const dialog = showDialog(title, content, buttons);
  return new Promise((resolve) => {
    dialog.addEventListener("close", () => resolve(dialog.returnValue === "yes"));
  });
}
