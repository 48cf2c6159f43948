// The queue's keyboard shortcuts, and the dialog that lists them.

import { h } from "../lib/dom.js";
import { ask } from "../parts/forms.js";
import { facts } from "../parts/widgets.js";

const SHORTCUTS = [
  { keys: ["j", "ArrowDown"], action: "next", text: "Next finding" },
  { keys: ["k", "ArrowUp"], action: "previous", text: "Previous finding" },
  { keys: ["Home"], action: "first", text: "First finding" },
  { keys: ["End"], action: "last", text: "Last finding" },
  { keys: ["a"], action: "attack", text: "Mark as an attack" },
  { keys: ["b"], action: "benign", text: "Mark as benign" },
  { keys: ["u"], action: "undo", text: "Undo" },
  { keys: ["n"], action: "note", text: "Write a note for the verdict" },
  { keys: ["x"], action: "select", text: "Select, for a verdict on several" },
  { keys: ["i"], action: "ignore", text: "Ignore like this: write a rule" },
  { keys: ["Enter"], action: "open", text: "Go to the detail" },
  { keys: ["Escape"], action: "back", text: "Back to the list; clear the selection" },
  { keys: ["/"], action: "search", text: "Search" },
  { keys: ["r"], action: "refresh", text: "Refresh" },
  { keys: ["?"], action: "help", text: "Show these keys" },
];
const KEY_CAPS = { ArrowDown: "↓", ArrowUp: "↑", Escape: "Esc" };
// A key that is held down must not mark row after row.
const REPEATABLE = new Set(["next", "previous"]);

/** Runs `actions[name]` for each shortcut, until `signal` aborts. */
export function bindKeys(actions, signal) {
  function pressed(event) {
    const key = event.key?.length === 1 ? event.key.toLowerCase() : event.key;
    const action = SHORTCUTS.find(({ keys }) => keys.includes(key))?.action;
    if (!action || belongsElsewhere(event)) return;
    event.preventDefault();
    if (!event.repeat || REPEATABLE.has(action)) actions[action]();
  }
  document.addEventListener("keydown", pressed, { signal });
}

function belongsElsewhere({ key, target, ctrlKey, metaKey, altKey }) {
  if (ctrlKey || metaKey || altKey || document.querySelector("dialog, :popover-open")) return true;
  if (key === "Escape") return false;
  if (target.matches("select, textarea, input:not([type=checkbox])")) return true;
  if (key === "Enter") return target.matches("a, button, summary");
  // In the detail, the arrows, Home and End scroll.
  return key.length > 1 && target.closest(".detail") !== null;
}

export function showKeys() {
  const caps = (keys) => keys.map((key) => [h("kbd", KEY_CAPS[key] ?? key), " "]);
  ask("Keyboard", facts(SHORTCUTS.map(({ keys, text }) => [caps(keys), text])));
}
