// The queue of one day: ties the filters, the list, the detail and the verdicts together.

import * as api from "../lib/api.js";
import { dayOfFinding } from "../lib/days.js";
import { fill, h, update } from "../lib/dom.js";
import { plural } from "../lib/format.js";
import { navigate, remember } from "../lib/route.js";
import { latestOnly, throttled } from "../lib/timing.js";
import { connectTraffic } from "../parts/connect.js";
import { toastError } from "../parts/toast.js";
import { problem } from "../parts/widgets.js";
import { ruleLike } from "../rules/form.js";
import { Desk } from "../triage/desk.js";
import { Drafts } from "../triage/drafts.js";
import { whenSaved } from "../triage/outbox.js";
import { Detail } from "./detail.js";
import { filterBar, toQuery } from "./filters.js";
import { bindKeys, showKeys } from "./keys.js";
import { FindingList } from "./list.js";
import { dayFigures, dayPicker, exportMenu, linkNotice, proxyNotice } from "./overview.js";
import { fetchFinding, fetchPage, footer } from "./paging.js";

// Browsers ignore a page that changes its address much more often.
const ADDRESS_INTERVAL_MS = 350;

export async function queueView({ params: { finding, ...params }, session, calendar, signal }) {
  const { days, lag } = await calendar;
  if (!days.length) return connectTraffic(lag, signal);
  const day = params.day ?? dayOfFinding(finding) ?? days.at(-1);
  const queue = new Queue({ day, ...params }, new Drafts(session.name), signal);
  queue.showCalendar(await calendar);
  await queue.load(finding);
  return queue.element;
}

class Queue {
  #picker = h("div");
  #figures = h("div");
  #proxies = h("div");
  #linked = h("div");
  #footer = h("div.footer", { role: "status" });
  #refresh = h("button", { onclick: () => this.#reload() }, "Refresh");
  #noteAddress = throttled(() => this.#writeAddress(), ADDRESS_INTERVAL_MS);
  #findingsWhenLoaded = 0;
  #calendarShown;
  #address = location.hash;
  #params;
  #signal;
  #nextLoad;
  #list;
  #desk;
  #detail;

  constructor(params, drafts, signal) {
    this.#params = params;
    this.#signal = signal;
    this.#nextLoad = latestOnly(signal);
    this.#list = new FindingList({
      stateOf: (finding) => this.#desk.triage.stateOf(finding),
      moved: () => this.#showCurrent(),
      opened: () => this.#open(),
      selected: () => this.#desk.show(),
    });
    this.#desk = new Desk(this.#list, drafts, {
      changed: () => this.#showCurrent(),
      saved: () => this.#loadFigures().catch(console.warn),
      leftNote: () => this.#list.focus(),
      isDetailShown: () => this.#detail.element.checkVisibility(),
    });
    const detailEvents = { closed: () => this.#back(), ignore: () => this.#ignore() };
    this.#detail = new Detail(this.#desk.form, detailEvents, signal);
    this.element = this.#layOut();
    bindKeys(this.#shortcuts(), signal);
    const look = ({ detail }) => this.#lookForNews(detail).catch(console.warn);
    addEventListener("calendar", look, { signal });
    // Before any link is followed, so that Back finds the cursor.
    addEventListener("click", () => this.#writeAddress(), { signal });
  }

  /** Fetches the rows that the filters select. The finding `linked` is shown even if they don't. */
  async load(linked) {
    const signal = this.#nextLoad();
    this.#writeAddress(linked);
    const read = async () => {
      const page = await fetchPage(this.#params, signal);
      const isListed = !linked || page.items.some(({ id }) => id === linked);
      return [page, isListed ? undefined : await fetchFinding(linked, signal)];
    };
    try {
      const [page, unlisted] = await whenSaved(read);
      if (signal.aborted) return;
      fill(this.#linked, unlisted !== undefined && linkNotice(linked, unlisted));
      this.#showPage(page, unlisted, linked);
    } catch (error) {
      if (signal.aborted) return;
      this.#showRows([]);
      fill(this.#footer, problem(error));
    }
  }

  showCalendar(calendar) {
    const state = `${calendar.today} ${calendar.days}`;
    if (state === this.#calendarShown) return;
    this.#calendarShown = state;
    const go = (day) => navigate("queue", { ...this.#filters(), day });
    fill(this.#picker, dayPicker(this.#params.day, calendar, go));
  }

  #showPage(page, unlisted, linked) {
    this.#findingsWhenLoaded = page.daily.review.findings;
    fill(this.#refresh, "Refresh").classList.remove("primary");
    this.#showFigures(page.daily);
    this.#desk.triage.reconcile(page.items);
    this.#showRows(unlisted ? [unlisted, ...page.items] : page.items, linked);
    fill(this.#footer, footer(this.#params, page));
  }

  #showRows(findings, linked) {
    const { current } = this.#list;
    // The rest of a note that is being typed must not go to another finding.
    const isHeld = this.#desk.isTyping && !findings.some(({ id }) => id === current.id);
    this.#list.show(isHeld ? [current, ...findings] : findings, linked ?? current?.id);
    this.#desk.showUnsaved();
  }

  #showCurrent() {
    this.#detail.show(this.#list.current);
    this.#desk.show();
    this.#noteAddress();
  }

  #writeAddress(finding = this.#list.current?.id) {
    if (this.#signal.aborted || location.hash !== this.#address) return; // the view is being left
    remember("queue", { ...this.#params, finding });
    this.#address = location.hash;
  }

  #layOut() {
    const tools = h(
      "div.actions",
      h("button.quiet", { onclick: showKeys }, "Keys", h("kbd", { "aria-hidden": "true" }, "?")),
      this.#refresh,
      exportMenu(() => ({ ...toQuery(this.#filters()), harmless: this.#params.unflagged })),
    );
    const rows = h(
      "div.rows",
      { tabindex: -1, "data-focus": true },
      this.#list.element,
      this.#footer,
    );
    // Only now are the rows on screen, so that the cursor can be scrolled to and focused.
    rows.addEventListener("focus", () => this.#list.step(0), { once: true });
    return h(
      "div.queue",
      h("div.overview", this.#picker, this.#figures, tools),
      h("div.about-day", { role: "status" }, this.#proxies, this.#linked),
      filterBar(this.#params, (filters) => this.#filter(filters)),
      h(
        "div.panes",
        h("div.listing", rows, this.#desk.unsaved, this.#desk.bulkBar),
        this.#detail.element,
      ),
    );
  }

  #shortcuts() {
    const list = this.#list;
    return {
      next: () => list.step(1),
      previous: () => list.step(-1),
      first: () => list.step(-Infinity),
      last: () => list.step(Infinity),
      attack: () => this.#desk.mark("attack"),
      benign: () => this.#desk.mark("benign"),
      undo: () => this.#desk.undo(),
      select: () => list.toggle(list.current),
      note: () => {
        if (!list.selection.length) this.#open();
        this.#desk.focusNote();
      },
      ignore: () => this.#ignore(),
      open: () => this.#open().focus(),
      back: () => this.#back(),
      search: () => this.element.querySelector("[name=text]").select(),
      refresh: () => this.#reload(),
      help: showKeys,
    };
  }

  #filters() {
    const { offset: _, as_of: __, ...filters } = this.#params;
    return filters;
  }

  #filter(filters) {
    this.#params = { day: this.#params.day, ...filters };
    this.load();
  }

  #reload() {
    if (!this.#params.offset) this.#params = this.#filters();
    this.#list.focus();
    this.load();
  }

  async #ignore() {
    const { current } = this.#list;
    if (current && (await ruleLike(current).catch(toastError))) this.#reload();
  }

  async #loadFigures() {
    const daily = await api.get("scores/daily", { day: this.#params.day }, this.#signal);
    this.#showFigures(daily);
    return daily;
  }

  #showFigures(daily) {
    fill(this.#figures, dayFigures(daily));
    update(this.#proxies, proxyNotice(daily.proxies));
  }

  // Rows never move under an analyst's hands: news only lights up the button.
  async #lookForNews(calendar) {
    this.showCalendar(calendar);
    const more = (await this.#loadFigures()).review.findings - this.#findingsWhenLoaded;
    if (!this.#list.findings.length) return this.load();
    if (more > 0)
      fill(this.#refresh, `Show ${plural(more, "more finding")}`).classList.add("primary");
  }

  // In a narrow window the detail covers the list while it is open.
  #open() {
    this.element.classList.add("open");
    return this.#detail.element;
  }

  #back() {
    if (this.#list.element.contains(document.activeElement)) this.#list.selectAll(false);
    this.element.classList.remove("open");
    this.#list.focus();
  }
}
