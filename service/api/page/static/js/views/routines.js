// The places where the model lets one kind of attack pass, because the site takes such input there.

import * as api from "../lib/api.js";
import { h } from "../lib/dom.js";
import * as format from "../lib/format.js";
import { kindName } from "../lib/terms.js";
import { sent, sentence, visible } from "../parts/sent.js";
import { toast } from "../parts/toast.js";
import { table } from "../parts/widgets.js";

const ABOUT =
  "Where the site takes such input by design, the model lets that one kind pass. " +
  "A few clients that act together can fake this, so refuse any that you don’t recognise.";

/** `perform(action)` runs an action and then draws the view again. */
export function routineTable(routines, perform) {
  const columns = [
    { name: "Kinds", cell: ({ kinds }) => h("strong", kinds.map(kindName).join(", ")) },
    { name: "Where and why", cell: described },
    { name: "State", cell: stateOf },
    { name: h("span.unseen", "Action"), cell: (one) => control(one, perform), numeric: true },
  ];
  return h(
    "section.card.stack",
    h("div", h("h2", "Excused kinds"), h("p.muted", ABOUT)),
    routines.length ? table("Excused kinds", columns, routines) : h("p.muted", "None."),
  );
}

function described({ summary, example }) {
  return [h("p", sentence(summary)), example && h("div.muted.request", sent(example))];
}

function stateOf({ in_use: isInUse, refused }) {
  if (!refused) return h("span.badge", "excused");
  return [
    h("span.badge.warning", isInUse ? "refused, from the next model" : "refused"),
    h("p.muted.whole", `by ${visible(refused.by)}, ${format.moment(refused.at)}`),
  ];
}

function control({ id, refused }, perform) {
  async function change() {
    await (refused ? api.remove : api.put)(`models/routines/${encodeURIComponent(id)}/refusal`);
    toast("Saved. It takes effect with the training that has now been requested.");
  }
  return h("button.small", { onclick: () => perform(change) }, refused ? "Allow again" : "Refuse");
}
