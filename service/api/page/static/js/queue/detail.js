// The pane beside the list: why a finding is suspicious, its verdict, and what lies behind it.

import { fill, h } from "../lib/dom.js";
import * as format from "../lib/format.js";
import { href } from "../lib/route.js";
import { kindName } from "../lib/terms.js";
import { latestOnly } from "../lib/timing.js";
import { highlighted, sent, sentence, sentInFull, visible } from "../parts/sent.js";
import { facts, outcomeBadge } from "../parts/widgets.js";
import { standing } from "../triage/history.js";
import { activity } from "./activity.js";

export class Detail {
  #head = h("div.stack");
  #standing = h("div.stack");
  #rest = h("div");
  #shown = {};
  #next;
  #events;

  /** `form` holds the verdict's buttons, and `events` has `closed()` and `ignore()`. */
  constructor(form, events, signal) {
    this.#events = events;
    this.#next = latestOnly(signal);
    this.element = h(
      "aside.detail",
      { "aria-label": "Detail", tabindex: -1, hidden: true },
      h("section.stack", this.#head, form, this.#standing),
      this.#rest,
    );
  }

  /** Draws the finding, unless it is on screen as it is. */
  show(finding) {
    const shown = this.#shown;
    if (finding === shown.finding && finding?.revision === shown.revision) return;
    this.#shown = { finding, revision: finding?.revision };
    const signal = this.#next();
    this.element.hidden = !finding;
    if (!finding) return;

    const hadFocus = this.element.contains(document.activeElement);
    const { explanation } = finding;
    const url = h("div.block.url", { tabindex: 0 }, highlighted(explanation));
    const title = h("div.actions", h("h2", visible(explanation.title)), outcomeBadge(finding));
    const back = h("button.small.back", { onclick: this.#events.closed }, "Back to the list");
    fill(this.#head, h("div.spread", title, back), h("p", sentence(explanation.reason)), url);
    fill(this.#standing, standing(finding), this.#links(finding));
    fill(this.#rest, h("section", factsOf(finding)), activity(finding, signal));
    if (hadFocus && !this.element.contains(document.activeElement)) this.element.focus();
    if (finding.id !== shown.finding?.id) this.element.scrollTop = 0;
    // Padding must not push the payload out of sight.
    url.scrollTop = (url.querySelector("mark")?.offsetTop ?? 0) - url.clientHeight / 2;
  }

  #links({ day, url, kind, clients, client_samples: [client] }) {
    const path = url.split(/[?#]/, 1)[0];
    return h(
      "p.links",
      kind === "new-routine" && h("a", { href: href("model") }, "Refuse it in the Model view"),
      clients === 1 && h("a", { href: href("story", { day, client }) }, "This client’s story"),
      h("a", { href: href("requests", { day, path }) }, "Who else asked for this path?"),
      h("button.link", { onclick: this.#events.ignore }, "Ignore like this…"),
    );
  }
}

function factsOf(finding) {
  const { first_seen: first, last_seen: last } = finding;
  const seen = first === last ? "" : ` to ${format.clock(last)}`;
  const scores = `${format.score(finding.score)}, novelty ${format.score(finding.novelty)}`;
  return facts([
    ["As sent", sentInFull(finding.url)],
    ["Host", finding.host && sent(finding.host)],
    ["Exploit", finding.exploit && exploitOf(finding.exploit)],
    ["Answer", finding.status && answerOf(finding)],
    ["Kinds", finding.kinds.length > 1 && finding.kinds.map(kindName).join(", ")],
    ["Score", finding.type !== "behaviour" && scores],
    ["Seen", `${format.clock(first)}${seen}, ${format.plural(finding.count, "request")}`],
    [
      "Responses",
      finding.count > 1 && finding.total_bytes && `${format.size(finding.total_bytes)} in all`,
    ],
    ["Earlier", finding.suspicious && (finding.new ? "New this day" : "Seen on an earlier day")],
    ["Rule system", finding.rule_flagged && "Also raised an alert"],
    ["Clients", finding.clients > 0 && clientLinks(finding)],
  ]);
}

function exploitOf({ id, name, product, cwe }) {
  return visible(
    [name, id !== name && id, product, cwe && `CWE-${cwe}`].filter(Boolean).join(", "),
  );
}

function answerOf({ status, bytes }) {
  return bytes === null ? `Status ${status}` : `Status ${status}, ${format.plural(bytes, "byte")}`;
}

function clientLinks({ day, clients, client_samples: samples }) {
  const link = (client) => h("a", { href: href("story", { day, client }) }, visible(client));
  const more = clients - samples.length;
  return h("div.links", samples.map(link), more > 0 && `and ${format.count(more)} more`);
}
