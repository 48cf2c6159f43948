// Shows text that a client sent. It is never a link, and hidden characters are spelled out.

import { h } from "./dom.js";

// Controls, direction overrides, line separators and whatever else takes no room.
const HIDDEN = /[\p{C}\p{Zl}\p{Zp}\p{Default_Ignorable_Code_Point}]/gu;

const NAMED = { "\t": "\\t", "\n": "\\n", "\r": "\\r" };

export function visible(text) {
  return text.replace(HIDDEN, (character) => {
    if (character in NAMED) return NAMED[character];
    const code = character.codePointAt(0);
    const [prefix, digits] = code < 0x100 ? ["x", 2] : code < 0x10000 ? ["u", 4] : ["U", 8];
    return `\\${prefix}${code.toString(16).padStart(digits, "0")}`;
  });
}

export const sent = (text) => h("code.sent", visible(text));

/** As `sent`, in a box that scrolls when the text is long. */
export const sentInFull = (text) => h("div.url", { tabindex: 0 }, sent(text));

/** A sentence from the service, in which `backticks` quote something that a client sent. */
export function sentence(text) {
  return text.split(/`([^`]*)`/).map((part, index) => (index % 2 ? sent(part) : visible(part)));
}

/** The decoded URL of an explanation, with its payload marked. */
export function highlighted({ before, payload, after }) {
  const mark = payload ? h("mark", visible(payload)) : null;
  return h("code.sent", visible(before), mark, visible(after));
}
