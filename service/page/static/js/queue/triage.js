// Gives and undoes verdicts. The page changes at once and the service is told in the same order,
// so that an analyst never waits between keys; what the service refuses is put back.

import * as api from "../lib/api.js";
import { plural } from "../lib/format.js";
import { toast } from "../lib/toast.js";

export class Triage {
  #history = [];
  #saving = Promise.resolve();
  #unsaved = 0;
  #events;

  /** `events` has `changed(findings)` and `saved()`. */
  constructor(events, signal) {
    this.#events = events;
    addEventListener("beforeunload", (event) => this.#unsaved && event.preventDefault(), {
      signal,
    });
  }

  /** Resolves once the service has answered for every verdict given so far. */
  settled() {
    return this.#saving;
  }

  /** Marks findings as "attack" or "benign", or clears their verdicts with null. */
  mark(findings, verdict, note = "") {
    if (!findings.length) return;
    this.#history.push(findings.map(snapshot));
    const subject = plural(findings.length, "finding");
    const message = verdict ? `Marked ${subject} ${verdict}.` : `Cleared ${subject}.`;
    const review = verdict && { note };
    const states = findings.map((finding) => ({ finding, verdict, review }));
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
    const before = states.map(({ finding }) => snapshot(finding));
    this.#show(states);
    this.#unsaved += 1;
    this.#saving = this.#saving.then(async () => {
      try {
        await this.#save(states);
        toast(message);
      } catch (error) {
        this.#show(before);
        toast(`Not saved: ${error.message}`, { failed: true });
      }
      this.#unsaved -= 1;
      if (!this.#unsaved) this.#events.saved();
    });
  }

  #show(states) {
    for (const { finding, verdict, review } of states) Object.assign(finding, { verdict, review });
    this.#events.changed(states.map(({ finding }) => finding));
  }

  async #save(states) {
    const alike = Map.groupBy(states, ({ verdict, review }) => `${verdict} ${review?.note}`);
    for (const group of alike.values()) {
      const ids = group.map(({ finding }) => finding.id);
      const { verdict, review } = group[0];
      if (!verdict) {
        await api.post("review/verdicts/undo", { ids });
        continue;
      }
      const body = { ids, verdict, note: review?.note ?? "" };
      const { missing } = await api.post("review/verdicts", body);
      if (missing.length) {
        throw new Error(`${plural(missing.length, "finding")} left the queue. Refresh it.`);
      }
    }
  }
}

const snapshot = (finding) => ({ finding, verdict: finding.verdict, review: finding.review });
