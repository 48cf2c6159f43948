// The pane beside the list: why a finding is suspicious, its verdict, and what lies behind it.

import { fill, h } from "../lib/dom.js";
import * as format from "../lib/format.js";
import { href } from "../lib/route.js";
import { highlighted, sent, sentence, sentInFull, visible } from "../lib/sent.js";
import { kindName } from "../lib/terms.js";
import { facts, outcomeBadge } from "../lib/widgets.js";
import { activity } from "./activity.js";
import { verdictForm } from "./verdict-form.js";

export class Detail {
  element = h("aside.detail", { "aria-label": "Detail", tabindex: -1 });
  #verdict = h("div.stack");
  #leaving = new AbortController();
  #finding;
  #events;

  /** `events` has `mark(verdict, note)` and `closed()`. */
  constructor(events) {
    this.#events = events;
  }

  /** What the analyst has typed for the verdict that they are about to give. */
  get note() {
    return this.#verdict.querySelector("input")?.value ?? "";
  }

  focusNote() {
    this.#verdict.querySelector("input")?.focus();
  }

  show(finding) {
    this.#leaving.abort();
    this.#leaving = new AbortController();
    this.#finding = finding;
    this.element.hidden = !finding;
    if (!finding) return;
    this.redrawVerdict();
    const back = h("button.small.back", { onclick: this.#events.closed }, "Back to the list");
    const { explanation } = finding;
    const url = h("div.block.url", { tabindex: 0 }, highlighted(explanation));
    fill(
      this.element,
      h(
        "section.stack",
        h("div.spread", h("div.actions", h("h2", explanation.title), outcomeBadge(finding)), back),
        h("p", sentence(explanation.reason)),
        url,
        this.#verdict,
      ),
      h("section", factsOf(finding)),
      activity(finding, this.#leaving.signal),
    );
    this.element.scrollTop = 0;
    // Padding must not push the payload out of sight.
    url.scrollTop = (url.querySelector("mark")?.offsetTop ?? 0) - url.clientHeight / 2;
  }

  redrawVerdict() {
    if (this.#verdict.contains(document.activeElement)) this.element.focus();
    const { verdict, review } = this.#finding;
    const form = verdictForm(this.#events.mark, verdict, review?.note ?? "");
    const author = review?.by && `by ${visible(review.by)}, ${format.moment(review.at)}`;
    fill(this.#verdict, form, author && h("p.muted", `Marked ${verdict} ${author}.`));
  }
}

function factsOf(finding) {
  const { day, url, first_seen: first, last_seen: last } = finding;
  const seen = first === last ? "" : ` to ${format.clock(last)}`;
  const path = url.split(/[?#]/, 1)[0];
  const others = h("a", { href: href("requests", { day, path }) }, "Who else asked for it?");
  return facts([
    ["As sent", sentInFull(url)],
    ["Host", finding.host && sent(finding.host)],
    ["Answer", finding.status && answerOf(finding)],
    ["Kinds", finding.kinds.length > 1 && finding.kinds.map(kindName).join(", ")],
    ["Score", `${format.score(finding.score)}, novelty ${format.score(finding.novelty)}`],
    ["Seen", `${format.clock(first)}${seen}, ${format.plural(finding.count, "request")}`],
    ["History", finding.suspicious && (finding.new ? "New this day" : "Seen on an earlier day")],
    ["Rule system", finding.rule_flagged && "Also raised an alert"],
    ["Clients", finding.clients > 0 && clientLinks(finding)],
    ["This path", others],
  ]);
}

function answerOf({ status, bytes }) {
  return bytes === null ? `Status ${status}` : `Status ${status}, ${format.plural(bytes, "byte")}`;
}

function clientLinks({ day, clients, client_samples: samples }) {
  const link = (client) => h("a", { href: href("requests", { day, client }) }, visible(client));
  const more = clients - samples.length;
  return h("div.clients", samples.map(link), more > 0 && `and ${format.count(more)} more`);
}
