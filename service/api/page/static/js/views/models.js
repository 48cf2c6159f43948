// The model in use, the stored versions and the trainings. An admin can retrain and roll back.

import * as api from "../lib/api.js";
import { h, update } from "../lib/dom.js";
import * as format from "../lib/format.js";
import { poll } from "../lib/timing.js";
import { ask } from "../parts/forms.js";
import { sentence } from "../parts/sent.js";
import { toast, toastError } from "../parts/toast.js";
import { figures, table } from "../parts/widgets.js";
import { routineTable } from "./routines.js";

const POLL_MS = 3000;
const STARTER = "starter";
const TONES = { published: "good", held: "accent", refused: "warning", failed: "danger" };

export async function modelsView({ session, signal }) {
  const view = h("div.view.stack");
  const perform = (action) => action().then(refresh).catch(toastError);

  async function refresh() {
    const models = await api.get("models", {}, signal);
    const act = session.role === "admin" && perform;
    update(view, [
      heading(models, act),
      status(models, act),
      routineTable(models.routines, perform),
      versions(models, act),
      trainings(models),
    ]);
  }

  await refresh();
  poll(refresh, POLL_MS, signal);
  return view;
}

const isBusy = ({ training }) => training.requested || training.running !== null;

function heading(models, act) {
  const retrain = () => api.post("models/train").then(() => toast("Training has been requested."));
  const button = h(
    "button.primary",
    { disabled: isBusy(models), onclick: () => act(retrain) },
    isBusy(models) ? "Training…" : "Retrain now",
  );
  const control = act ? button : h("span.muted", "Retraining and rolling back need an admin.");
  return h("div.spread", h("h1", "Model"), control);
}

function status({ active, held, training }, act) {
  const { gathered } = training;
  const release = () => act(() => api.remove("models/hold"));
  return h(
    "section.card.stack",
    figures([
      ["In use", active],
      [`Next training, ${training.timezone}`, format.moment(training.next_at).slice(0, -3)],
      [`Requests, in ${format.plural(gathered.days, "day")}`, format.count(gathered.requests)],
      ["Known attacks", format.count(gathered.known_attacks)],
      ["Verdicts", format.count(gathered.attack_verdicts + gathered.benign_verdicts)],
    ]),
    h(
      "div",
      { role: "status" },
      training.summary.map((line) => h("p", sentence(line))),
    ),
    held &&
      h(
        "div.notice.spread",
        "A rollback holds: new versions are stored, but not put to use.",
        act && h("button.small", { onclick: release }, "Lift the hold"),
      ),
  );
}

function versions({ active, items }, act) {
  const cards = [...items, { version: STARTER }];
  const activeAt = cards.findIndex(({ version }) => version === active);
  function control(card) {
    if (card.version === active) return h("span.badge.good", "in use");
    const verb = cards.indexOf(card) > activeAt ? "Roll back to" : "Activate";
    const label = `${verb} ${card.version}`;
    return act && h("button.small", { onclick: () => act(() => activate(card, label)) }, label);
  }
  const columns = [
    { name: "Version", cell: ({ version }) => h("strong", version) },
    { name: "Trained", cell: (card) => h("span.whole", format.moment(card.created_at)) },
    { name: "Learned from", cell: learnedFrom },
    { name: "Checks", cell: (card) => card.checks && checks(card) },
    { name: h("span.unseen", "Use"), cell: control, numeric: true },
  ];
  return h("section.card.stack", h("h2", "Versions"), table("Versions", columns, cards));
}

async function activate({ version, refusal }, label) {
  const warning = [
    h(
      "p",
      "Every scorer switches within seconds. An older version stays in use until the hold is lifted.",
    ),
    refusal && h("p.notice", "This version was refused: ", sentence(refusal)),
  ];
  if (!(await ask(`${label}?`, warning, label))) return;
  await api.post(`models/${encodeURIComponent(version)}/activate`);
  toast(`${version} is in use.`);
}

function learnedFrom({ data }) {
  if (!data) return "The built-in examples";
  const labels = data.known_attacks + data.attack_verdicts + data.benign_verdicts;
  const { plural } = format;
  return `${plural(data.requests, "request")}, ${plural(data.days, "day")}, ${plural(labels, "label")}`;
}

function checks({ checks, refusal, warnings }) {
  const passed = warnings.length ? format.plural(warnings.length, "warning") : "Passed";
  const lines = new Set([refusal, ...warnings, ...checks.map(({ summary }) => summary)]);
  const item = (line) => line && h("li", sentence(line));
  return h("details", h("summary", refusal ? "Refused" : passed), h("ul", [...lines].map(item)));
}

function trainings({ training: { running, runs } }) {
  const outcome = (run) =>
    h("span", { class: `badge ${TONES[run.outcome] ?? ""}` }, run.outcome ?? "running");
  const columns = [
    { name: "Started", cell: (run) => h("span.whole", format.moment(run.started_at)) },
    { name: "Trigger", cell: (run) => format.capital(run.trigger) },
    { name: "Outcome", cell: outcome },
    { name: "Version", cell: (run) => run.version ?? format.NOTHING },
    { name: "Why", cell: (run) => run.reason && sentence(run.reason) },
  ];
  const all = running ? [running, ...runs] : runs;
  const content = all.length ? table("Trainings", columns, all) : h("p.muted", "None has run yet.");
  return h("section.card.stack", h("h2", "Trainings"), content);
}
