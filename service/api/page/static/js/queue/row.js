// One row of the queue.

import { fill, h } from "../lib/dom.js";
import * as format from "../lib/format.js";
import { highlighted, oneLine, sentence, visible } from "../parts/sent.js";
import { outcomeBadge, verdictBadge } from "../parts/widgets.js";

const cell = (style, ...content) => h(`div.${style}`, { role: "gridcell" }, ...content);

export function emptyRow(onclick) {
  const box = h("input", { type: "checkbox", tabindex: -1, "aria-label": "Select" });
  const attributes = { role: "row", tabindex: -1, "aria-selected": "false", onclick };
  const numbers = ["number", "number", "number.optional", "number.optional"].map((one) =>
    cell(one),
  );
  return h("div.row", attributes, cell("pick", box), cell("what"), numbers);
}

/** `state` comes from `Triage.stateOf`. */
export function drawRow(row, finding, state) {
  const [, what, count, clients, score, seen] = row.children;
  row.dataset.id = finding.id;
  row.classList.toggle("reviewed", !!state.verdict);
  fill(what, h("div.headline", headline(finding, state)), h("div.line", summary(finding)));
  fill(count, format.count(finding.count));
  fill(clients, format.count(finding.clients || null));
  // The model scores single requests, so it says nothing about behaviour.
  fill(score, finding.type === "behaviour" ? format.NOTHING : format.score(finding.score));
  fill(seen, format.clock(finding.last_seen));
}

function headline(finding, { verdict, problem, hasDraft }) {
  const origin = [finding.clients === 1 && finding.client_samples[0], finding.host];
  return [
    h("strong", visible(finding.explanation.title)),
    outcomeBadge(finding),
    finding.new && finding.suspicious && !verdict && h("span.badge.accent", "new"),
    finding.reopened && !verdict && h("span.badge.accent", "reopened"),
    verdict && verdictBadge(verdict),
    finding.covered_by && verdict && h("span.badge", "from another finding"),
    finding.ignored_by && h("span.badge", "ignored"),
    problem && h("span.badge.danger", "not saved"),
    hasDraft && h("span.badge.warning", "draft note"),
    h("span.origin", visible(origin.filter(Boolean).join(" → "))),
  ];
}

function summary({ explanation, reason }) {
  return [highlighted(oneLine(explanation)), reason && h("span.muted", " · ", sentence(reason))];
}
