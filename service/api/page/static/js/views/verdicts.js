// Every verdict in force, with how often it has matched since. Verdicts outlive their day's queue.

import * as api from "../lib/api.js";
import { h } from "../lib/dom.js";
import * as format from "../lib/format.js";
import { href, navigate } from "../lib/route.js";
import { sent, visible } from "../lib/sent.js";
import { toast, toastError } from "../lib/toast.js";
import { ask, choice, pager, table, verdictBadge } from "../lib/widgets.js";

const PAGE_ROWS = 100;
const FILTER = { "": "Any verdict", attack: "Marked attack", benign: "Marked benign" };

const COLUMNS = [
  { name: "Verdict", cell: ({ verdict }) => verdictBadge(verdict) },
  { name: "Finding", cell: ({ url, note }) => [sent(url), note && h("p.muted", visible(note))] },
  { name: "By", cell: ({ by }) => visible(by) },
  { name: "Given", cell: ({ at }) => h("span.number", format.moment(at)) },
  { name: "Hits", cell: ({ hits }) => format.count(hits), numeric: true },
  { name: "Last hit", cell: (verdict) => h("span.number", format.moment(verdict.last_hit)) },
  { name: h("span.unseen", "Action"), cell: withdrawButton, numeric: true },
];

export async function verdictsView({ params, signal }) {
  const { verdict } = params;
  const offset = Number(params.offset) || 0;
  const query = { verdict, offset, k: PAGE_ROWS };
  const { items, total } = await api.get("review/verdicts", query, signal);

  const picker = choice("verdict", FILTER, verdict);
  picker.addEventListener("change", () => navigate("verdicts", { verdict: picker.value }));
  const about = "A verdict keeps the same finding out of later queues, and teaches the next model.";
  const hrefAt = (start) => href("verdicts", { verdict, offset: start });
  return h(
    "div.view.stack",
    h("div.spread", h("div", h("h1", "Verdicts"), h("p.muted", about)), picker),
    h(
      "div.card.stack.requests",
      total
        ? table("Verdicts", COLUMNS, items)
        : "None yet. In the queue, press A or B on a finding.",
      pager({ offset, size: PAGE_ROWS, total }, hrefAt),
    ),
  );
}

function withdrawButton({ id, url }) {
  const button = h("button.small", { onclick: () => withdraw().catch(toastError) }, "Withdraw");
  async function withdraw() {
    if (!(await ask("Withdraw this verdict?", h("div.block", sent(url)), "Withdraw"))) return;
    await api.remove(`review/${encodeURIComponent(id)}/verdict`);
    button.closest("[tabindex]").focus();
    button.closest("tr").remove();
    toast("Verdict withdrawn.");
  }
  return button;
}
