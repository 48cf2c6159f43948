// The filters of the Requests view. Its fields carry the names that `/requests` takes.

import * as api from "../lib/api.js";
import { fill, h } from "../lib/dom.js";
import { terms } from "../lib/terms.js";
import { choice, onSubmit, searchField } from "../parts/forms.js";
import { visible } from "../parts/sent.js";

const SPANS = { "": "That day, or all days", 7: "7 days with traffic", 30: "30 days with traffic" };
const ORDERS = { oldest: "Oldest first", newest: "Newest first" };
const FLAGGED = { "": "Flagged or not", true: "Flagged", false: "Not flagged" };
const SCORE = { type: "number", min: 0, max: 1, step: "any" };
const BYTES = { type: "number", min: 0 };
const TIME = { type: "datetime-local", step: 1 };

export function huntingForm(filters, onSearch) {
  const search = (name, label) => searchField(name, label, filters[name]);
  // Behaviour shows in many requests together, so no single one has such a kind.
  const kinds = Object.entries(terms.kinds).filter(([kind]) => !terms.behaviours.includes(kind));
  const input = (name, attributes) => h("input", { name, value: filters[name], ...attributes });
  const field = (label, control) => h("label.field", h("span", label), control);
  const more = [
    field("Host", input("host")),
    field("Status", input("status", { placeholder: "404 or 5xx" })),
    field("Method", input("method", { placeholder: "POST" })),
    field("User agent", input("user_agent", { placeholder: "Any part of it" })),
    field("Flagged", choice("malicious", FLAGGED, filters.malicious, "Flagged")),
    field("Kind", choice("kind", { "": "Any kind", ...Object.fromEntries(kinds) }, filters.kind)),
    field("Known exploit", input("exploit", { list: "exploits", placeholder: "CVE-2021-44228" })),
    field("Lowest score", input("min_score", SCORE)),
    field("Highest score", input("max_score", SCORE)),
    field("Fewest bytes", input("min_bytes", BYTES)),
    field("Most bytes", input("max_bytes", BYTES)),
    field("From", input("since", TIME)),
    field("Until", input("until", TIME)),
  ];
  const isInUse = more.some(({ control }) => control.value);
  const form = h(
    "form.stack",
    { role: "search", spellcheck: "false", autocomplete: "off" },
    h(
      "div.filters",
      search("text", "Text in the URL or payload"),
      search("client", "Client or subnet"),
      search("path", "Exact path"),
      input("day", { type: "date", "aria-label": "Day" }),
      choice("days", SPANS, filters.days, "How many days"),
      choice("order", ORDERS, filters.order ?? "oldest"),
      h("button.primary", "Search"),
    ),
    h("details", { open: isInUse }, h("summary", "More filters"), h("div.fields", more)),
    knownExploits(),
  );
  return onSubmit(form, onSearch);
}

function knownExploits() {
  const list = h("datalist", { id: "exploits" });
  const option = ({ id, name, product }) =>
    h("option", { value: id }, visible(`${name}, ${product}`));
  api.get("exploits").then(({ items }) => fill(list, items.map(option)), console.warn);
  return list;
}
