// One client's findings in time order, from its first probe to the last answer that it got.

import * as api from "../lib/api.js";
import { h } from "../lib/dom.js";
import * as format from "../lib/format.js";
import { findingHref, href, navigate, remember } from "../lib/route.js";
import { choice, onSubmit, searchField } from "../parts/forms.js";
import { highlighted, oneLine, sentence, visible } from "../parts/sent.js";
import { figures, nothingFound, outcomeBadge, problem, verdictBadge } from "../parts/widgets.js";

const SPANS = { 1: "That day", 7: "7 days with traffic", 30: "30 days with traffic" };
const ABOUT = "One client’s findings in time order, with the bytes that it took.";

export async function storyView({ params, calendar, signal }) {
  const { client, days = "7", day = (await calendar).days.at(-1) } = params;
  const form = h(
    "form.filters",
    { role: "search", spellcheck: "false" },
    searchField("client", "Client’s address", client),
    h("input", { name: "day", type: "date", value: day, "aria-label": "Day" }),
    choice("days", SPANS, days, "How many days"),
    h("button.primary", "Show"),
  );
  form.elements.client.toggleAttribute("data-focus", !client);
  onSubmit(form, (fields) => navigate("story", fields));
  if (client) remember("story", { client, day, days });
  const story = client && (await told(client, { day, days }, signal).catch(problem));
  return h("div.view.stack", h("div", h("h1", "Story"), h("p.muted", ABOUT)), form, story);
}

async function told(client, period, signal) {
  const story = await api.get(`clients/${encodeURIComponent(client)}/story`, period, signal);
  const { items, requests, total_bytes: bytes, first_seen: first, last_seen: last } = story;
  const all = h("a", { href: href("requests", { client, ...period }) }, "All its requests");
  return h(
    "section.card.stack",
    h("div.spread", h("h2", visible(client)), all),
    figures([
      ["Findings", format.count(items.length)],
      ["Requests, harmless ones too", format.count(requests)],
      ["Taken", format.size(bytes)],
      ["First seen", format.moment(first)],
      ["Last seen", format.moment(last)],
    ]),
    items.length
      ? h("ol.story", { "aria-label": "Findings" }, items.map(step))
      : nothingFound("It is in no finding of these days.", story.lag),
  );
}

function step(finding) {
  const { id, explanation, verdict, clients, share } = finding;
  const until = share.last_seen !== share.first_seen && `to ${format.clock(share.last_seen)}`;
  return h(
    "li",
    h("div.whole", h("p", format.moment(share.first_seen)), h("p.muted", until)),
    h(
      "div",
      h(
        "div.headline",
        h("a", { href: findingHref(id) }, h("strong", visible(explanation.title))),
        outcomeBadge(finding),
        verdict && verdictBadge(verdict),
        clients > 1 && h("span.origin", `with ${format.plural(clients - 1, "other client")}`),
      ),
      h("div.line", highlighted(oneLine(explanation))),
      h("p.muted", sentence(explanation.reason)),
    ),
    h(
      "div.number",
      h("p", format.plural(share.count, "request")),
      h("p.muted", format.size(share.total_bytes)),
    ),
  );
}
