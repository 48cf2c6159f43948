// Starts the page: signs in, then draws the view that the address names.
//
// A view is `async ({params, session, signal}) => element`. The signal aborts when it is left.

import * as api from "./lib/api.js";
import { fill, h } from "./lib/dom.js";
import { setTimeZone } from "./lib/format.js";
import { currentRoute, href } from "./lib/route.js";
import { visible } from "./lib/sent.js";
import { loadTerms } from "./lib/terms.js";
import { setUpTheme } from "./lib/theme.js";
import { toastError } from "./lib/toast.js";
import { queueView } from "./queue/view.js";
import { modelsView } from "./views/models.js";
import { requestsView } from "./views/requests.js";
import { signIn } from "./views/sign-in.js";
import { trendsView } from "./views/trends.js";
import { tryView } from "./views/try.js";
import { verdictsView } from "./views/verdicts.js";

const VIEWS = new Map([
  ["queue", { title: "Queue", draw: queueView }],
  ["requests", { title: "Requests", draw: requestsView }],
  ["verdicts", { title: "Verdicts", draw: verdictsView }],
  ["trends", { title: "Trends", draw: trendsView }],
  ["model", { title: "Model", draw: modelsView }],
  ["try", { title: "Try a URL", draw: tryView }],
]);

const main = document.querySelector("main");
const nav = document.querySelector("nav");
let leaving = new AbortController();

async function showView(session) {
  leaving.abort();
  leaving = new AbortController();
  const { signal } = leaving;
  const { view, params } = currentRoute();
  const name = VIEWS.has(view) ? view : "queue";
  const { title, draw } = VIEWS.get(name);

  document.title = `${title} · urlsift`;
  for (const link of nav.children) link.ariaCurrent = link.hash === href(name) ? "page" : null;
  const content = await draw({ params, session, signal }).catch(failure);
  if (signal.aborted) return;
  fill(main, content);
  (main.querySelector("[data-focus]") ?? main).focus({ preventScroll: true });
}

function failure(error) {
  return h(
    "div.view.narrow.stack",
    h("h1", "This view could not be loaded"),
    h("p.problem", { role: "alert" }, visible(error.message)),
    h("p", h("button", { onclick: () => location.reload() }, "Try again")),
  );
}

function showMasthead(session) {
  const links = [...VIEWS].map(([name, { title }]) => h("a", { href: href(name) }, title));
  fill(nav, links, h("a", { href: "docs" }, "API"));
  fill(document.querySelector("#who"), ` (${visible(session.name)})`);
  document.querySelector("#sign-out").addEventListener("click", () => {
    api.remove("session").then(() => location.reload(), toastError);
  });
  document.querySelector(".masthead").hidden = false;
}

async function start() {
  setUpTheme(document.querySelector("#theme"));
  const session = await signIn(main);
  if (currentRoute().view === "docs") return location.replace("docs");
  showMasthead(session);
  // Reloading keeps the address, so the same view comes back after signing in again.
  addEventListener("signedout", () => location.reload(), { once: true });
  const [{ timezone }] = await Promise.all([api.calendar(), loadTerms()]);
  setTimeZone(timezone);
  addEventListener("hashchange", () => showView(session));
  await showView(session);
}

start().catch((error) => fill(main, failure(error)));
