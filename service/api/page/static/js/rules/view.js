// The ignore rules, with what each has hidden.

import * as api from "../lib/api.js";
import { h } from "../lib/dom.js";
import * as format from "../lib/format.js";
import { navigate } from "../lib/route.js";
import { kindName } from "../lib/terms.js";
import { ask } from "../parts/forms.js";
import { sent, visible, written } from "../parts/sent.js";
import { toast, toastError } from "../parts/toast.js";
import { facts, table } from "../parts/widgets.js";
import { newRule } from "./form.js";

const ABOUT =
  "A rule hides findings from the queue, alerts and blocking. " +
  "It teaches the model nothing, and the archive keeps every request.";
const NONE = "None yet. In the queue, choose “Ignore like this” on a finding.";

const COLUMNS = [
  { name: "Conditions", cell: conditions },
  { name: "Reason", cell: ({ reason }) => written(reason) },
  { name: "By", cell: ({ by, at }) => [visible(by), h("p.muted.whole", format.moment(at))] },
  { name: "Expires", cell: expiry },
  { name: "Hits", cell: ({ hits }) => format.count(hits), numeric: true },
  { name: "Last hit", cell: (rule) => h("span.whole", format.moment(rule.last_hit)) },
  { name: h("span.unseen", "Action"), cell: deleteButton, numeric: true },
];

export async function rulesView({ params, signal }) {
  const { items } = await api.get("rules", {}, signal);
  const linked = items.filter(({ id }) => id === params.rule);
  const add = async () => (await newRule()) && navigate("rules");
  return h(
    "div.view.stack",
    h(
      "div.spread",
      h("div", h("h1", "Rules"), h("p.muted", ABOUT)),
      h("button.primary", { onclick: add }, "New rule"),
    ),
    linked.length > 0 &&
      h("div.card.stack", h("h2", "This rule"), table("This rule", COLUMNS, linked)),
    h("div.card", items.length ? table("Rules", COLUMNS, items) : NONE),
  );
}

function conditions({ host, path, parameter, kind, client }) {
  return facts([
    ["Host", host && sent(host)],
    ["Path", path && sent(path)],
    ["Parameter", parameter && sent(parameter)],
    ["Kind", kind && kindName(kind)],
    ["Client", client && sent(client)],
  ]);
}

function expiry({ expires, expired }) {
  if (!expires) return "Never";
  return [
    expired && h("p", h("span.badge.warning", "expired")),
    h("span.whole", format.moment(expires)),
  ];
}

function deleteButton(rule) {
  async function remove() {
    const warning = [conditions(rule), h("p", "What it hides comes back to the queue.")];
    if (!(await ask("Delete this rule?", warning, "Delete"))) return;
    await api.remove(`rules/${encodeURIComponent(rule.id)}`);
    toast("The rule is deleted.");
    navigate("rules");
  }
  return h("button.small", { onclick: () => remove().catch(toastError) }, "Delete");
}
