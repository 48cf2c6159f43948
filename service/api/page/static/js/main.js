// Starts the page: signs in, then draws the view that the address names.
//
// A view is `async ({params, session, calendar, signal}) => element`. `calendar` is a promise of
// the days with traffic, and the signal aborts when the view is left.

import * as api from "./lib/api.js";
import { isDay } from "./lib/days.js";
import { fill, h } from "./lib/dom.js";
import { setTimeZone } from "./lib/format.js";
import { currentRoute, href } from "./lib/route.js";
import { loadTerms } from "./lib/terms.js";
import { latestOnly } from "./lib/timing.js";
import { visible } from "./parts/sent.js";
import { toastError } from "./parts/toast.js";
import { problem } from "./parts/widgets.js";
import { queueView } from "./queue/view.js";
import { rulesView } from "./rules/view.js";
import { lookAtService, watchService } from "./shell/notices.js";
import { signIn } from "./shell/sign-in.js";
import { setUpTheme } from "./shell/theme.js";
import { modelsView } from "./views/models.js";
import { requestsView } from "./views/requests.js";
import { storyView } from "./views/story.js";
import { trendsView } from "./views/trends.js";
import { tryView } from "./views/try.js";
import { verdictsView } from "./views/verdicts.js";

const VIEWS = new Map([
  ["queue", { title: "Queue", draw: queueView }],
  ["story", { title: "Story", draw: storyView }],
  ["requests", { title: "Requests", draw: requestsView }],
  ["verdicts", { title: "Verdicts", draw: verdictsView }],
  ["rules", { title: "Rules", draw: rulesView }],
  ["trends", { title: "Trends", draw: trendsView }],
  ["model", { title: "Model", draw: modelsView }],
  ["try", { title: "Try a URL", draw: tryView }],
]);

const main = document.querySelector("main");
const nav = document.querySelector("nav");
const nextView = latestOnly();

async function showView(session, calendar = lookAtService()) {
  const signal = nextView();
  const { view, params } = currentRoute();
  const name = VIEWS.has(view) ? view : "queue";
  const scrolled = history.state?.scrolled ?? 0;

  document.title = `${VIEWS.get(name).title} · urlsift`;
  for (const link of nav.children) link.ariaCurrent = link.hash === href(name) ? "page" : null;
  main.inert = true; // what is typed into the old view would go with it
  const content = await draw(name, { params, session, calendar, signal }).catch((error) =>
    failure(error, location.hash !== href(name) && href(name)),
  );
  if (signal.aborted) return;
  main.inert = false;
  fill(main, content).scrollTop = scrolled;
  (main.querySelector("[data-focus]") ?? main).focus({ preventScroll: true });
}

async function draw(name, view) {
  const { day } = view.params;
  if (day && !isDay(day)) throw new Error(`“${day}” is not a day. Write it like 2030-01-31.`);
  return VIEWS.get(name).draw(view);
}

function failure(error, afresh) {
  return h(
    "div.view.narrow.stack",
    h("h1", "This view could not be loaded"),
    problem(error),
    h(
      "p.actions",
      h("button", { onclick: () => location.reload() }, "Try again"),
      afresh && h("a", { href: afresh }, "Open it without filters"),
    ),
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
  const session = await signIn();
  if (currentRoute().view === "docs") return location.replace("docs");
  showMasthead(session);
  const calendar = lookAtService();
  const [{ timezone }] = await Promise.all([calendar, loadTerms()]);
  setTimeZone(timezone);
  watchService();
  addEventListener("hashchange", () => showView(session));
  // A new address starts at the top, and Back returns to where the link was followed.
  addEventListener("click", () => history.replaceState({ scrolled: main.scrollTop }, ""));
  await showView(session, calendar);
}

start().catch((error) => fill(main, failure(error)));
