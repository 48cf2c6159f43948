// Scores one URL with the model in use, without recording it. The URL stays out of the address,
// since it may hold a secret.

import * as api from "../lib/api.js";
import { fill, h } from "../lib/dom.js";
import * as format from "../lib/format.js";
import { highlighted, sentence, visible } from "../lib/sent.js";
import { figures, onSubmit } from "../lib/widgets.js";

const SAMPLES = {
  "An ordinary search": "/search?q=o%27neill+wetsuit&page=2",
  "SQL injection": "/item?id=7%27+union+select+name,2+from+users--",
  "Encoded twice": "/view?file=..%252f..%252f..%252fetc%252fpasswd",
  "Script, beside a secret": "/login?password=opensesame&next=%3Cimg+src=x+onerror=alert(1)%3E",
};

export async function tryView() {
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
  onSubmit(form, async (body) =>
    fill(result, await api.post("explain", body).then(answer, problem)),
  );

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

const problem = (error) => h("p.problem", visible(error.message));

function answer({ model, score, novelty, malicious, explanation }) {
  return h(
    "section.card.stack",
    h("div.actions", h("h2", explanation.title), malicious && h("span.badge.danger", "flagged")),
    h("p", sentence(explanation.reason)),
    h("div.block", highlighted(explanation)),
    figures([
      ["Score", format.score(score), malicious],
      ["Novelty", format.score(novelty)],
      ["Model", model],
    ]),
  );
}
