// The dialog for a new ignore rule. It can be saved only once it has shown what it would hide.

import * as api from "../lib/api.js";
import { fill, h } from "../lib/dom.js";
import * as format from "../lib/format.js";
import { terms } from "../lib/terms.js";
import { latestOnly } from "../lib/timing.js";
import { choice, fieldsOf, onSubmit, showDialog } from "../parts/forms.js";
import { highlighted, oneLine, visible } from "../parts/sent.js";
import { toast } from "../parts/toast.js";
import { outcomeBadge, problem } from "../parts/widgets.js";

const TYPING_PAUSE_MS = 300;
const DAY_MS = 24 * 3600 * 1000;
const LIFETIMES = {
  "": "Never",
  1: "In a day",
  7: "In 7 days",
  30: "In 30 days",
  365: "In a year",
};
const ABOUT =
  "A request that meets every condition is hidden. " +
  "Patterns such as /admin/*, *.example.com and 192.0.2.0/24 match more.";

/** Opens the dialog with the conditions that fit a finding. */
export async function ruleLike({ id, day }) {
  const { rule } = await api.get(`review/${encodeURIComponent(id)}`);
  return newRule(rule, day);
}

/** Resolves to whether a rule was saved. Without a `day`, the preview covers the newest days. */
export function newRule(conditions = {}, day = undefined) {
  const field = (label, control) => h("label.field", h("span", label), control);
  const text = (name) => h("input", { name, value: conditions[name], placeholder: "Any" });
  const where = h(
    "div.fields.conditions",
    field("Path", text("path")),
    field("Host", text("host")),
    field("Parameter", text("parameter")),
    field("Kind", choice("kind", { "": "Any kind", ...terms.kinds }, conditions.kind ?? "")),
    field("Client or subnet", text("client")),
  );
  const preview = h("div.stack.preview", { role: "status" });
  const save = h("button.primary", "Save the rule");
  const failure = h("div");
  const form = h(
    "form.stack",
    { autocomplete: "off", spellcheck: "false" },
    h("p.muted", ABOUT),
    where,
    h(
      "div.fields.reason",
      field("Reason", h("input", { name: "reason", required: true, autofocus: true })),
      field("Expires", choice("lifetime", LIFETIMES, "", "Expires")),
    ),
    preview,
    failure,
    h(
      "div.actions",
      save,
      h("button", { type: "button", onclick: () => dialog.close() }, "Cancel"),
    ),
  );
  const dialog = showDialog("New ignore rule", form);
  dialog.classList.add("wide");

  const nextPreview = latestOnly();
  function showPreview(pauseMs) {
    const signal = nextPreview();
    const { reason: _, lifetime: __, ...wanted } = fieldsOf(form);
    save.disabled = true;
    if (!Object.keys(wanted).length) return fill(preview, "Give at least one condition.");
    setTimeout(async () => {
      const answer = await api
        .post("rules/preview", { ...wanted, day }, { signal })
        .catch((e) => e);
      if (signal.aborted) return;
      save.disabled = answer instanceof Error;
      fill(preview, save.disabled ? problem(answer) : hidden(answer));
    }, pauseMs);
  }
  where.addEventListener("input", () => showPreview(TYPING_PAUSE_MS));
  showPreview(0);

  onSubmit(form, async ({ lifetime, ...rule }) => {
    const expires = lifetime && new Date(Date.now() + lifetime * DAY_MS);
    try {
      await api.post("rules", { ...rule, expires });
      toast("The rule is saved.");
      dialog.close("saved");
    } catch (error) {
      fill(failure, problem(error));
    }
  });
  return new Promise((resolve) => {
    dialog.addEventListener("close", () => resolve(dialog.returnValue === "saved"));
  });
}

function hidden({ days, findings, requests, outcomes, items }) {
  const period =
    days.length === 1 ? `On ${days[0]}` : `In the newest ${days.length} days with traffic`;
  const what = `${format.plural(requests, "request")} in ${format.plural(findings, "finding")}`;
  const notable = terms.notable.filter((outcome) => outcomes[outcome]);
  const counts = notable.map((outcome) => `${outcome} (${format.count(outcomes[outcome])})`);
  const line = (finding) =>
    h(
      "li",
      h(
        "div.headline",
        h("strong", visible(finding.explanation.title)),
        outcomeBadge(finding),
        h(
          "span.origin",
          `${format.count(finding.hidden)} of ${format.plural(finding.count, "request")}`,
        ),
      ),
      h("div.line", highlighted(oneLine(finding.explanation))),
    );
  return [
    h("h3", `${period} it would hide ${findings ? what : "nothing"}.`),
    notable.length > 0 && h("p.notice", `Some got an answer worth a look: ${counts.join(", ")}.`),
    findings > 0 && h("ol", { tabindex: 0, "aria-label": "What it would hide" }, items.map(line)),
    items.length < findings && h("p.muted", `The first ${items.length} are shown.`),
  ];
}
