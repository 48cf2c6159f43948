// Follow-up in the archive: everything that a client did, or everyone who asked for a path.

import * as api from "../lib/api.js";
import { h } from "../lib/dom.js";
import * as format from "../lib/format.js";
import { href, navigate, queryString } from "../lib/route.js";
import { sent, visible } from "../lib/sent.js";
import { kindName } from "../lib/terms.js";
import { choice, onSubmit, pager, table } from "../lib/widgets.js";

const PAGE_ROWS = 200;
const CLIENTS_SHOWN = 12;
const SPANS = { "": "That day, or all days", 7: "7 days up to it", 30: "30 days up to it" };

export async function requestsView({ params: { offset, ...filters }, signal }) {
  const { client, path, text } = filters;
  const hint = "Give a client, a path or some text. Harmless-looking requests are included.";
  const content =
    client || path || text
      ? await results(filters, Number(offset) || 0, signal).catch(problem)
      : h("p.muted", hint);
  return h("div.view.stack", h("h1", "Requests"), searchForm(filters), content);
}

const problem = (error) => h("p.problem", { role: "alert" }, visible(error.message));

function searchForm(filters) {
  const search = (name, label) =>
    h("input", {
      name,
      type: "search",
      value: filters[name],
      placeholder: label,
      "aria-label": label,
    });
  const form = h(
    "form.filters",
    { role: "search", spellcheck: "false" },
    search("client", "Client or subnet"),
    search("path", "Exact path"),
    search("text", "Text in the URL"),
    h("input", { name: "day", type: "date", value: filters.day, "aria-label": "Day" }),
    choice("days", SPANS, filters.days, "How many days"),
    h("button.primary", "Search"),
  );
  return onSubmit(form, (fields) => navigate("requests", fields));
}

async function results(filters, offset, signal) {
  const query = { ...filters, offset, k: PAGE_ROWS };
  const { items, total, clients, days } = await api.get("requests", query, signal);
  if (!total) return h("p.muted", "No request matches.");

  const period =
    days.length > 1
      ? `in ${format.plural(days.length, "day")}, ${days[0]} to ${days.at(-1)}`
      : `on ${days[0]}`;
  const download = `requests/export${queryString({ ...filters, format: "csv" })}`;
  const hrefAt = (start) => href("requests", { ...filters, offset: start });
  const clientLink = (client) =>
    h(
      "a",
      { href: href("requests", { day: filters.day, days: filters.days, client }) },
      visible(client),
    );
  const busiest = ({ client, requests }) =>
    h("span", clientLink(client), h("span.muted", ` ×${format.count(requests)}`));
  return h(
    "section.card.stack.requests",
    h(
      "div.spread",
      h("h2", `${format.plural(total, "request")} ${period}`),
      h("a", { href: download, download: true }, "Download as CSV"),
    ),
    clients.length > 1 &&
      h(
        "p.clients",
        h("span.muted", "Busiest clients"),
        clients.slice(0, CLIENTS_SHOWN).map(busiest),
      ),
    table("Matching requests", columns(clientLink), items),
    pager({ offset, size: PAGE_ROWS, total }, hrefAt),
  );
}

function columns(clientLink) {
  const flag = ({ malicious, kind }) => malicious && h("span.badge.danger", kindName(kind));
  return [
    { name: "Time", cell: ({ time }) => h("span.number", format.moment(time)) },
    { name: "Client", cell: ({ client }) => (client ? clientLink(client) : format.NOTHING) },
    { name: "Request", cell: ({ method, url }) => sent(method ? `${method} ${url}` : url) },
    { name: "Flagged as", cell: flag },
    { name: "Status", cell: ({ status }) => status ?? format.NOTHING, numeric: true },
    { name: "Bytes", cell: ({ bytes }) => format.count(bytes), numeric: true },
    { name: "Score", cell: ({ score }) => format.score(score), numeric: true },
  ];
}
