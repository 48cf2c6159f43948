// Gives, clears and undoes verdicts. The page changes at once, so that an analyst never waits
// between keys. Once the service has answered, the page shows what it holds.

import { plural } from "../lib/format.js";
import { toast } from "../parts/toast.js";
import { enqueue, send } from "./outbox.js";

const UNANSWERED = "The page was left before the service answered.";
const GONE = "It has left the queue.";
const NOT_YOURS = "It is someone else’s verdict. Overrule it with your own.";
const NO_PROBLEM = { verdict: undefined, problem: undefined };
const NO_NOTE = { note: undefined };

export class Triage {
  #steps = []; // to undo, each `{before: verdict by id, notes, entries, route}`
  #pending = new Map(); // by id: `{verdict, changes, seen}`, while changes are on their way
  #drafts;
  #queue;

  /** `queue` has `find(id)`, `changed(ids)` and `saved()`. */
  constructor(drafts, queue) {
    this.#drafts = drafts;
    this.#queue = queue;
  }

  /** What to show of a finding: its verdict and note, and what of them is not saved. */
  stateOf(finding) {
    const pending = this.#pending.get(finding.id);
    const { note, problem } = this.#drafts.get(finding.id);
    return {
      verdict: pending ? pending.verdict : finding.verdict,
      note: note ?? ownNote(finding),
      isEdited: note !== undefined,
      hasDraft: !pending && note !== undefined,
      problem: pending ? null : problem,
    };
  }

  type(finding, note) {
    const isSaved = note === ownNote(finding) && !this.#pending.has(finding.id);
    this.#drafts.set(finding.id, isSaved ? NO_NOTE : { note });
    this.#queue.changed([finding.id]);
  }

  /** Forgets the drafts that freshly loaded findings turn out to hold. */
  reconcile(findings) {
    for (const finding of findings) {
      const { verdict, note } = this.#drafts.get(finding.id);
      if (verdict === finding.verdict) this.#drafts.set(finding.id, NO_PROBLEM);
      if (note === ownNote(finding)) this.#drafts.set(finding.id, NO_NOTE);
    }
  }

  dismiss(id) {
    this.#drafts.set(id, NO_PROBLEM);
    this.#queue.changed([id]);
  }

  /** Marks findings as "attack" or "benign". Each keeps its own note, and gains `sharedNote`. */
  mark(findings, verdict, sharedNote) {
    for (const finding of sharedNote ? findings : []) {
      const { note } = this.stateOf(finding);
      if (note.includes(sharedNote)) continue;
      this.#drafts.set(finding.id, { note: note ? `${note}\n${sharedNote}` : sharedNote });
    }
    const step = this.#newStep(findings, "undo");
    step.notes = Map.groupBy(step.before.keys(), (id) => this.#drafts.get(id).note);
    const message = `Marked ${plural(findings.length, "finding")} ${verdict}. Press U to undo.`;
    this.#change(new Map(findings.map(({ id }) => [id, verdict])), message, async (problems) => {
      for (const [note, ids] of step.notes)
        await this.#give(step, { ids, verdict, note }, problems);
    });
  }

  /** Withdraws the analyst's own verdicts on a finding. */
  clear(finding) {
    const { id } = finding;
    const step = this.#newStep([finding], "restore");
    this.#change(new Map([[id, null]]), "Cleared. Press U to undo.", async (problems) => {
      const answer = await this.#sendAsSeen("review/verdicts/undo", { ids: [id] }, problems);
      step.entries = answer.entries;
      this.#accept(answer.findings, () => null);
      if (answer.refused.length) problems.set(id, NOT_YOURS);
    });
  }

  /** Takes back the last change, and returns the id of a finding that it concerned. */
  undo() {
    const step = this.#steps.pop();
    if (!step) return toast("Nothing to undo.");
    const ids = [...step.before.keys()];
    this.#giveBackNote(step);
    this.#change(step.before, `Undone for ${plural(ids.length, "finding")}.`, async () => {
      if (step.entries.length) await this.#takeBack(step);
      this.#giveBackNote(step); // again, since saving the verdict may have taken it meanwhile
    });
    return ids[0];
  }

  #newStep(findings, route) {
    const before = new Map(findings.map((finding) => [finding.id, this.stateOf(finding).verdict]));
    this.#steps.push({ before, entries: [], route });
    return this.#steps.at(-1);
  }

  /** Shows `verdicts`, and runs `save`, which notes in a map each id's problem, or null if saved. */
  #change(verdicts, message, save) {
    const ids = [...verdicts.keys()];
    for (const [id, verdict] of verdicts) {
      const pending = this.#pending.get(id) ?? { changes: 0, seen: { ...this.#queue.find(id) } };
      this.#pending.set(id, { ...pending, verdict, changes: pending.changes + 1 });
      this.#drafts.set(id, { verdict, problem: UNANSWERED });
    }
    this.#queue.changed(ids);
    enqueue(async () => {
      const problems = new Map();
      const failure = await save(problems).catch((error) => error.message);
      for (const id of ids) this.#settle(id, problems.has(id) ? problems.get(id) : failure);
      this.#queue.changed(ids);
      const problem = failure ?? [...problems.values()].find(Boolean);
      if (problem) toast(`Not saved: ${problem}`, { failed: true });
      else toast(message);
      if (!this.#pending.size) this.#queue.saved();
    });
  }

  async #give(step, verdict, problems) {
    const { items, findings, missing } = await this.#sendAsSeen(
      "review/verdicts",
      verdict,
      problems,
    );
    step.entries.push(...items.map(({ entry }) => entry));
    this.#accept(findings, () => verdict.verdict);
    for (const { id } of findings) {
      if (this.#drafts.get(id).note === verdict.note) this.#drafts.set(id, NO_NOTE);
      problems.set(id, null);
    }
    for (const id of missing) problems.set(id, GONE);
  }

  /** Sends a change with the revisions that the analyst saw, and shows what has changed since. */
  async #sendAsSeen(path, change, problems) {
    const revisions = change.ids.map((id) => [id, this.#pending.get(id).seen.revision]);
    const answer = await send(path, { ...change, revisions: Object.fromEntries(revisions) });
    for (const fresh of answer.changed) {
      problems.set(fresh.id, conflict(this.#pending.get(fresh.id).seen, fresh));
      this.#replace(fresh);
    }
    return answer;
  }

  async #takeBack(step) {
    try {
      const { findings } = await send(`review/verdicts/${step.route}`, { entries: step.entries });
      this.#accept(findings, (id) => step.before.get(id));
    } catch (error) {
      this.#steps.push(step);
      throw error;
    }
  }

  // A change that is still waiting may build on the analyst's own, but never on a surprise.
  #accept(findings, expected) {
    for (const fresh of findings) {
      const pending = this.#pending.get(fresh.id);
      if (pending && fresh.verdict === expected(fresh.id)) pending.seen = fresh;
      this.#replace(fresh);
    }
  }

  #replace(fresh) {
    Object.assign(this.#queue.find(fresh.id) ?? {}, fresh);
  }

  /** Puts the note of one undone verdict back in its field, unless another belongs there. */
  #giveBackNote({ before, notes = [] }) {
    for (const [note, [id]] of before.size === 1 ? notes : []) {
      if (!before.get(id)) this.#drafts.set(id, { note, ...this.#drafts.get(id) });
    }
  }

  #settle(id, problem) {
    const pending = this.#pending.get(id);
    pending.changes -= 1;
    if (pending.changes) return;
    this.#pending.delete(id);
    this.#drafts.set(id, problem ? { problem } : NO_PROBLEM);
  }
}

/** The note of a verdict that was given on this very finding. */
const ownNote = ({ review, covered_by: other }) => (other ? null : review?.note) ?? "";

function conflict(seen, { review }) {
  const isNew = review && review.entry !== seen.review?.entry;
  const what = isNew
    ? `${review.by} has marked it ${review.verdict} meanwhile.`
    : "It has changed since you loaded it.";
  return `${what} Read it again, then decide.`;
}
