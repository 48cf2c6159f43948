// Gives and undoes verdicts. The page changes at once and the service is told in the same order,
// so that an analyst never waits between keys. Once it has answered, the page shows what it holds.
//
// A state is `{finding, verdict, review}`.

import * as api from "../lib/api.js";
import { plural } from "../lib/format.js";
import { toast } from "../lib/toast.js";

export class Triage {
  #history = [];
  #saving = Promise.resolve();
  #unsaved = 0;
  #stored = new Map(); // the service's state of each finding that is being changed
  #failure = null;
  #events;

  /** `events` has `changed(findings)` and `saved()`. */
  constructor(events, signal) {
    this.#events = events;
    const warnIfUnsaved = (event) => {
      if (this.#unsaved) event.preventDefault();
    };
    addEventListener("beforeunload", warnIfUnsaved, { signal });
  }

  /** Resolves once the service has answered for every verdict given so far. */
  settled() {
    return this.#saving;
  }

  /** Marks findings as "attack" or "benign", or clears their verdicts with null. */
  mark(findings, verdict, note = "") {
    if (!findings.length) return;
    this.#history.push(findings.map(stateOf));
    const subject = plural(findings.length, "finding");
    const message = verdict ? `Marked ${subject} ${verdict}.` : `Cleared ${subject}.`;
    const states = findings.map((finding) => ({ finding, verdict, review: verdict && { note } }));
    this.#change(states, `${message} Press U to undo.`);
  }

  /** Takes back the last change, and returns a finding that it concerned. */
  undo() {
    const states = this.#history.pop();
    if (states) this.#change(states, `Undone for ${plural(states.length, "finding")}.`);
    else toast("Nothing to undo.");
    return states?.[0].finding;
  }

  /** Carries the history over to freshly loaded copies of the findings. */
  follow(findings) {
    const fresh = new Map(findings.map((finding) => [finding.id, finding]));
    for (const state of this.#history.flat()) {
      state.finding = fresh.get(state.finding.id) ?? state.finding;
    }
  }

  #change(states, message) {
    for (const { finding } of states) {
      if (!this.#stored.has(finding)) this.#stored.set(finding, stateOf(finding));
    }
    this.#show(states);
    this.#unsaved += 1;
    this.#saving = this.#saving.then(async () => {
      await this.#save(states).catch((error) => (this.#failure = error.message));
      this.#unsaved -= 1;
      if (!this.#unsaved) this.#conclude(message);
    });
  }

  async #save(states) {
    const alike = Map.groupBy(states, ({ verdict, review }) => `${verdict} ${review?.note}`);
    for (const group of alike.values()) {
      const { verdict, review } = group[0];
      const ids = group.map(({ finding }) => finding.id);
      const reviews = await (verdict ? give(ids, verdict, review?.note) : withdraw(ids));
      for (const { finding } of group) {
        if (!reviews.has(finding.id)) this.#failure = "A finding has left the queue. Refresh it.";
        else this.#stored.set(finding, { finding, verdict, review: reviews.get(finding.id) });
      }
    }
  }

  #conclude(message) {
    this.#show([...this.#stored.values()]);
    if (this.#failure) toast(`Not saved: ${this.#failure}`, { failed: true });
    else toast(message);
    this.#stored.clear();
    this.#failure = null;
    this.#events.saved();
  }

  #show(states) {
    for (const { finding, verdict, review } of states) Object.assign(finding, { verdict, review });
    this.#events.changed(states.map(({ finding }) => finding));
  }
}

const stateOf = (finding) => ({ finding, verdict: finding.verdict, review: finding.review });

async function give(ids, verdict, note) {
  const { items } = await api.post("review/verdicts", { ids, verdict, note });
  return new Map(items.map(({ id, note, by, at }) => [id, { note, by, at }]));
}

async function withdraw(ids) {
  await api.post("review/verdicts/undo", { ids });
  return new Map(ids.map((id) => [id, null]));
}
