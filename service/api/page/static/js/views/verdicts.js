// Every verdict in force, with how often it has matched since. Verdicts outlive their day's queue.

import * as api from "../lib/api.js";
import { h } from "../lib/dom.js";
import * as format from "../lib/format.js";
import { findingHref, href, navigate } from "../lib/route.js";
import { kindName } from "../lib/terms.js";
import { ask, choice } from "../parts/forms.js";
import { sent, visible, written } from "../parts/sent.js";
import { toast, toastError } from "../parts/toast.js";
import { outcomeBadge, pager, table, verdictBadge } from "../parts/widgets.js";
import { verdictHistory } from "../triage/history.js";
import { whenSaved } from "../triage/outbox.js";

const PAGE_ROWS = 100;
const FILTER = { "": "Any verdict", attack: "Marked attack", benign: "Marked benign" };
const ABOUT = "A verdict keeps the same finding out of later queues, and may teach the next model.";
const NONE = "None yet. In the queue, press A or B on a finding.";

export async function verdictsView({ params, session, signal }) {
  const { verdict } = params;
  const offset = Number(params.offset) || 0;
  const query = { verdict, offset, k: PAGE_ROWS };
  const { items, total } = await whenSaved(() => api.get("review/verdicts", query, signal));

  const mayWithdraw = ({ by }) => by === session.name || session.role === "admin";
  const controls = (one) =>
    h("div.actions.end", historyButton(one), mayWithdraw(one) && withdrawButton(one, params));
  const columns = [
    { name: "Verdict", cell: (one) => verdictBadge(one.verdict) },
    { name: "Finding", cell: described },
    { name: "Day", cell: ({ day }) => h("span.whole", day) },
    { name: "Client", cell: clientOf },
    { name: "Given", cell: ({ by, at }) => [visible(by), h("p.muted", format.moment(at))] },
    { name: "Hits", cell: hitsOf, numeric: true },
    { name: h("span.unseen", "Actions"), cell: controls, numeric: true },
  ];
  const picker = choice("verdict", FILTER, verdict);
  picker.addEventListener("change", () => navigate("verdicts", { verdict: picker.value }));
  const hrefAt = (start) => href("verdicts", { verdict, offset: start });
  return h(
    "div.view.wide.stack",
    h("div.spread", h("div", h("h1", "Verdicts"), h("p.muted", ABOUT)), picker),
    h(
      "div.card.stack.requests",
      total ? table("Verdicts", columns, items) : NONE,
      pager({ offset, size: PAGE_ROWS, total }, hrefAt),
    ),
  );
}

function described(verdict) {
  const { id, type, kind, host, decoded, note } = verdict;
  const name = kind ? kindName(kind) : "Not flagged";
  const title = { sweep: "Sweep", campaign: `Campaign: ${name}` }[type] ?? name;
  return h(
    "div.request",
    h(
      "div.headline",
      h("a", { href: findingHref(id) }, h("strong", title)),
      outcomeBadge(verdict),
      host && h("span.origin", visible(host)),
    ),
    sent(decoded),
    note && written(note),
  );
}

function clientOf({ day, clients, client_samples: [client] }) {
  if (!client) return format.NOTHING;
  const link = h("a", { href: href("story", { day, client }) }, visible(client));
  return [link, clients > 1 && h("p.muted", `and ${format.count(clients - 1)} more`)];
}

function hitsOf({ hits, last_hit: last }) {
  return [format.count(hits), last && h("p.muted", `last ${format.moment(last).slice(0, 10)}`)];
}

function historyButton({ id }) {
  async function show() {
    const { items } = await api.get(`review/${encodeURIComponent(id)}/history`);
    ask("History", verdictHistory(items));
  }
  return h("button.small", { onclick: () => show().catch(toastError) }, "History");
}

function withdrawButton({ id, decoded }, params) {
  async function withdraw() {
    if (!(await ask("Withdraw this verdict?", h("div.block", sent(decoded)), "Withdraw"))) return;
    await api.remove(`review/${encodeURIComponent(id)}/verdict`);
    toast("Verdict withdrawn.");
    navigate("verdicts", params); // an earlier verdict may be in force again
  }
  return h("button.small", { onclick: () => withdraw().catch(toastError) }, "Withdraw");
}
