// Scores one URL with the model in use, without recording it. The URL stays out of the address,
// since it may hold a secret.

import * as api from "../lib/api.js";
import { fill, h } from "../lib/dom.js";
import * as format from "../lib/format.js";
import { href } from "../lib/route.js";
import { latestOnly } from "../lib/timing.js";
import { onSubmit } from "../parts/forms.js";
import { highlighted, sentence, visible } from "../parts/sent.js";
import { facts, figures, problem } from "../parts/widgets.js";

const SAMPLES = {
  "An ordinary search": "/search?q=o%27neill+wetsuit&page=2",
  "SQL injection": "/item?id=7%27+union+select+name,2+from+users--",
  "Encoded twice": "/view?file=..%252f..%252f..%252fetc%252fpasswd",
  "Script, beside a secret": "/login?password=opensesame&next=%3Cimg+src=x+onerror=alert(1)%3E",
};

const ORIGIN = /^https?:\/\/([\w.-]+)(?::\d+)?\//i;
const BY_NAME =
  "The queue lists it for the file’s name, whatever its score, and calls it an exposed file " +
  "if the server answers with content.";
const MASKED =
  " stands for a password, token or other secret. It was scored, but is never stored or shown.";
const MEANINGS = [
  ["Score", "How much it looks like an attack, from 0 to 1. From 0.5 it is flagged."],
  [
    "Novelty",
    "How unlike this site’s usual traffic it is, from 0 to 1. It flags nothing by itself, and " +
      "is 0 until a model has been trained on the site.",
  ],
  [
    "Not judged",
    "What takes an answer or many requests to see: outcomes, sweeps and behaviour such as " +
      "password guessing.",
  ],
];

export async function tryView({ signal }) {
  const nextTry = latestOnly(signal);
  const result = h("div", { role: "status" });
  const input = h("input", {
    name: "url",
    required: true,
    placeholder: "/item?id=7 or https://shop.example.com/item?id=7",
    "aria-label": "URL",
    "data-focus": true,
  });
  const form = h(
    "form.filters.try",
    { autocomplete: "off", spellcheck: "false" },
    input,
    h("button.primary", "Score"),
  );
  // An answer must never stand under another URL than its own.
  function clear() {
    fill(result);
    return nextTry();
  }
  input.addEventListener("input", clear);
  onSubmit(form, async ({ url }) => {
    const latest = clear();
    const body = { url: asLogged(url) };
    const content = await api.post("explain", body, { signal: latest }).then(answer, problem);
    if (!latest.aborted) fill(result, content);
  });

  function trySample(url) {
    input.value = url;
    form.requestSubmit();
  }
  const sample = ([name, url]) => h("button.small", { onclick: () => trySample(url) }, name);
  return h(
    "div.view.narrow.stack",
    h(
      "div",
      h("h1", "Try a URL"),
      h("p.muted", "It is only scored: not fetched, and not recorded."),
    ),
    form,
    h("div.actions", h("span.muted", "Samples"), Object.entries(SAMPLES).map(sample)),
    result,
  );
}

/** A log has the host apart from the path, and the model, verdicts and rules go by both. */
function asLogged(url) {
  const [origin, host] = url.match(ORIGIN) ?? [];
  return origin ? { url: `/${url.slice(origin.length)}`, host: host.toLowerCase() } : url;
}

function answer({ model, score, novelty, malicious, suspicious, masked, explanation, ...queued }) {
  const badge = suspicious && h("span.badge.danger", malicious ? "flagged" : "suspicious");
  return h(
    "section.card.stack",
    h("div.actions", h("h2", visible(explanation.title)), badge),
    h("p", sentence(explanation.reason)),
    h("div.block", highlighted(explanation)),
    suspicious && !malicious && h("p", BY_NAME),
    queued.verdict && h("p", `An earlier verdict covers it: ${queued.verdict}.`),
    queued.ignored_by &&
      h("p", h("a", { href: href("rules", { rule: queued.ignored_by }) }, "A rule"), " hides it."),
    masked && h("p.muted", h("code", "[masked]"), MASKED),
    figures([
      ["Score", format.score(score), malicious],
      ["Novelty", format.score(novelty)],
      ["Model", model],
    ]),
    facts(MEANINGS),
  );
}
