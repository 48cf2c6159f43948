// Shows text that a client sent. It is never a link, and hidden characters are spelled out.

import { h } from "../lib/dom.js";

// Controls, direction overrides, odd spaces and whatever takes no room, as in the service's `printable`.
const HIDDEN = /(?! )[\p{C}\p{Z}\p{Default_Ignorable_Code_Point}]/gu;

const NAMED = { "\t": "\\t", "\n": "\\n", "\r": "\\r" };

const LEAD_CHARACTERS = 44;
const TAIL_CHARACTERS = 160;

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

/** What an analyst wrote, with its line breaks. */
export const written = (text) => h("p.written", text.split("\n").map(visible).join("\n"));

/** A sentence from the service, in which `backticks` quote something that a client sent. */
export function sentence(text) {
  return text.split(/`([^`]*)`/).map((part, index) => (index % 2 ? sent(part) : visible(part)));
}

/** The decoded URL of an explanation, with its payload marked. */
export function highlighted({ before, payload, after }) {
  const mark = payload ? h("mark", visible(payload)) : null;
  return h("code.sent", visible(before), mark, visible(after));
}

/** An explanation's URL, cut so that one line reaches the payload however long the URL is. */
export function oneLine({ before, payload, after }) {
  if (!payload) return { before: before.slice(0, TAIL_CHARACTERS), payload, after: "" };
  const half = LEAD_CHARACTERS / 2;
  const isLong = before.length > LEAD_CHARACTERS;
  const lead = isLong ? `${before.slice(0, half)}…${before.slice(-half)}` : before;
  return { before: lead, payload, after: after.slice(0, TAIL_CHARACTERS) };
}
