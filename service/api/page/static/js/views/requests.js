// Hunting in the archive, which holds the harmless-looking requests too.

import * as api from "../lib/api.js";
import { fill, h } from "../lib/dom.js";
import * as format from "../lib/format.js";
import { href, queryString, remember } from "../lib/route.js";
import { kindName } from "../lib/terms.js";
import { latestOnly } from "../lib/timing.js";
import { requestInFull } from "../parts/request.js";
import { sent, visible } from "../parts/sent.js";
import { nothingFound, pager, problem, table } from "../parts/widgets.js";
import { huntingForm } from "./hunting-form.js";

const PAGE_ROWS = 200;
const CLIENTS_SHOWN = 12;
const HINT = "Search by any of these, or by none. Harmless-looking requests are included.";

export async function requestsView({ params, signal }) {
  const content = h("div");
  const nextSearch = latestOnly(signal);

  // The form stays as it is, so that nothing typed in it meanwhile is lost.
  async function search({ offset, ...filters }) {
    const latest = nextSearch();
    content.ariaBusy = true;
    const found = await results(filters, Number(offset) || 0, latest).catch(problem);
    if (!latest.aborted) fill(content, found).ariaBusy = null;
  }

  const form = huntingForm(params, (filters) => {
    remember("requests", filters, { asStep: true });
    search(filters);
  });
  function focusSearch(event) {
    if (event.key !== "/" || event.target.matches("input, select")) return;
    event.preventDefault();
    form.elements.text.select();
  }
  document.addEventListener("keydown", focusSearch, { signal });
  if (Object.keys(params).length) await search(params);
  else fill(content, h("p.muted", HINT));
  return h("div.view.wide.stack", h("h1", "Requests"), form, content);
}

async function results(filters, offset, signal) {
  const found = await api.get("requests", { ...filters, offset, k: PAGE_ROWS }, signal);
  const { items, total, days, lag } = found;
  if (!total) return nothingFound("No request matches.", lag);

  const period =
    days.length > 1
      ? `in ${format.plural(days.length, "day")}, ${days[0]} to ${days.at(-1)}`
      : `on ${days[0]}`;
  const { order: _, ...exported } = filters;
  const download = `requests/export${queryString({ ...exported, format: "csv" })}`;
  const hrefAt = (start) => href("requests", { ...filters, offset: start });
  const { day, days: span } = filters;
  const clientLink = (client) =>
    h("a", { href: href("requests", { day, days: span, client }) }, visible(client));
  const story = href("story", { client: filters.client, day });
  return h(
    "section.card.stack.requests",
    h(
      "div.spread",
      h("h2", `${format.plural(total, "request")} ${period}`),
      h(
        "p.links",
        filters.client && found.client_total === 1 && h("a", { href: story }, "Client’s story"),
        h("a", { href: download, download: true }, "Download as CSV"),
      ),
    ),
    found.client_total > 1 && busiest(found, clientLink),
    table("Matching requests", columns(clientLink), items),
    pager({ offset, size: PAGE_ROWS, total }, hrefAt),
  );
}

function busiest({ clients, client_total: total }, clientLink) {
  const shown = clients.slice(0, CLIENTS_SHOWN);
  const all = format.plural(total, "client");
  const entry = ({ client, requests }) =>
    h("span", clientLink(client), h("span.muted", ` ×${format.count(requests)}`));
  return h(
    "p.links",
    h("span.muted", shown.length < total ? `The ${shown.length} busiest of ${all}` : all),
    shown.map(entry),
  );
}

function columns(clientLink) {
  const flag = ({ malicious, kind, exploit }) =>
    malicious &&
    h("span.badge.danger", { title: exploit?.name }, visible(exploit?.id ?? kindName(kind)));
  return [
    { name: "Time", cell: ({ time }) => h("span.number", format.moment(time)) },
    { name: "Client", cell: ({ client }) => (client ? clientLink(client) : format.NOTHING) },
    { name: "Host", cell: ({ host }) => (host ? h("div.host", sent(host)) : format.NOTHING) },
    { name: "Request and user agent", cell: (request) => h("div.request", requestInFull(request)) },
    { name: "Flagged as", cell: flag },
    { name: "Status", cell: ({ status }) => status ?? format.NOTHING, numeric: true },
    { name: "Bytes", cell: ({ bytes }) => format.count(bytes), numeric: true },
    { name: "Score", cell: ({ score }) => format.score(score), numeric: true },
  ];
}
