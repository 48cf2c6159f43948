// Where a finding's verdict comes from, and what came before it.

import { dayOfFinding } from "../lib/days.js";
import { h } from "../lib/dom.js";
import * as format from "../lib/format.js";
import { findingHref, href } from "../lib/route.js";
import { visible, written } from "../parts/sent.js";
import { verdictBadge } from "../parts/widgets.js";

const byWhom = (by, at) => `by ${visible(by ?? "someone")}, ${format.moment(at)}`;

/** Sentences on the verdict in force, the one that has lapsed, and the rule that hides it. */
export function standing({ id, review, reopened, ignored_by: rule }) {
  function described({ verdict, by, at, note, finding }, isOnScreen) {
    const link = h("a", { href: findingHref(finding) }, `a finding of ${dayOfFinding(finding)}`);
    const said = [`${verdict} ${byWhom(by, at)}`, finding !== id && [", on ", link], "."];
    return [said, note && !isOnScreen && written(note)];
  }
  function inForce() {
    const [said, note] = described(review, review.finding === id);
    return [h("p", "Marked ", said), note];
  }
  function lapsed() {
    const [said, note] = described(reopened, false);
    return [h("p", "Reopened by a new payload or a worse answer. It was marked ", said), note];
  }
  return [
    review && h("div.muted", inForce()),
    reopened && h("div.notice", lapsed()),
    rule && h("p.muted", "Hidden by ", h("a", { href: href("rules", { rule }) }, "a rule"), "."),
  ];
}

/** Every verdict that a finding has had, newest first. */
export function verdictHistory(verdicts) {
  function entry({ verdict, by, at, note, note_by: author, withdrawn_by, withdrawn_at }) {
    return h(
      withdrawn_at ? "li.withdrawn" : "li",
      h(
        "p",
        verdict ? verdictBadge(verdict) : "Released from an earlier verdict",
        ` ${byWhom(by, at)}`,
        withdrawn_at && ` · withdrawn ${byWhom(withdrawn_by, withdrawn_at)}`,
      ),
      note && written(author && author !== by ? `${note} (${author})` : note),
    );
  }
  return h("ol.history", { "aria-label": "Verdict history" }, verdicts.map(entry));
}
