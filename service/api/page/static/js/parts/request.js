// One archived request, with all that could make it an attack.

import { h } from "../lib/dom.js";
import { highlighted, sent } from "./sent.js";

const PLACES = { user_agent: "User agent", referer: "Referer", key: "Name", path: "Path" };

export const isInHeader = ({ evidence }) => ["user_agent", "referer"].includes(evidence?.part);
export const requestLine = ({ method, url }) => sent(method ? `${method} ${url}` : url);

/** The text that was flagged, decoded, and where it stood. */
export function evidenceLine({ evidence }) {
  if (!evidence) return null;
  const place = PLACES[evidence.part] ?? evidence.name ?? evidence.part;
  return h("div.muted", highlighted({ before: `${place}: `, payload: evidence.text, after: "" }));
}

/** The request line with its evidence, and the user agent unless that is the evidence. */
export function requestInFull(request) {
  const { method, url, evidence, user_agent: agent } = request;
  const at = evidence && !isInHeader(request) ? url.indexOf(evidence.text) : -1;
  const marked = at >= 0 && {
    before: `${method ? `${method} ` : ""}${url.slice(0, at)}`,
    payload: evidence.text,
    after: url.slice(at + evidence.text.length),
  };
  return [
    marked ? highlighted(marked) : [requestLine(request), evidenceLine(request)],
    agent && evidence?.part !== "user_agent" && h("div.muted.header", sent(agent)),
  ];
}
