// The queue of one day: ties the filters, the list, the detail and the verdicts together.

import * as api from "../lib/api.js";
import { connectTraffic } from "../lib/connect.js";
import { fill, h } from "../lib/dom.js";
import { plural } from "../lib/format.js";
import { poll } from "../lib/poll.js";
import { href, navigate, remember } from "../lib/route.js";
import { visible } from "../lib/sent.js";
import { pager } from "../lib/widgets.js";
import { Detail } from "./detail.js";
import { filterBar, toQuery } from "./filters.js";
import { bindKeys, showKeys } from "./keys.js";
import { FindingList } from "./list.js";
import { dayFigures, dayPicker, exportMenu, lagNotice, proxyNotice } from "./overview.js";
import { Triage } from "./triage.js";
import { verdictForm } from "./verdict-form.js";

const PAGE_ROWS = 1000;
const POLL_MS = 10_000;

export async function queueView({ params, signal }) {
  const calendar = await api.calendar(signal);
  if (!calendar.days.length) return waitForTraffic(calendar.lag, signal);
  const queue = new Queue(params, calendar, signal);
  await queue.load(params.finding);
  return queue.element;
}

function waitForTraffic(lag, signal) {
  async function look() {
    const { days } = await api.calendar(signal);
    if (days.length) location.reload();
  }
  poll(look, POLL_MS / 2, signal);
  return h("div", lag.requests > 0 && lagNotice(lag), connectTraffic());
}

/** Keeps the service's order, but moves what is new to the front of each outcome. */
function newFirst(findings) {
  const runs = Map.groupBy(findings, ({ suspicious, outcome }) => suspicious && outcome);
  return [...runs].flatMap(([outcome, run]) =>
    outcome ? run.toSorted((a, b) => b.new - a.new) : run,
  );
}

class Queue {
  #picker = h("div");
  #figures = h("div");
  #notices = h("div", { role: "status" });
  #bulk = h("div.bulk", { hidden: true });
  #footer = h("div.footer", { role: "status" });
  #refresh = h("button", { onclick: () => this.#reload() }, "Refresh");
  #loading = new AbortController();
  #findingsWhenLoaded = 0;
  #calendarShown;
  #params;
  #day;
  #signal;
  #list;
  #detail;
  #triage;

  constructor({ finding: _, ...params }, calendar, signal) {
    this.#params = params;
    this.#day = params.day ?? calendar.days.at(-1);
    this.#signal = signal;
    this.#detail = new Detail({
      mark: (verdict, note) => this.#markCurrent(verdict, note),
      closed: () => this.#back(),
    });
    this.#list = new FindingList({
      moved: (finding) => this.#detail.show(finding),
      opened: () => this.element.classList.add("open"),
      selected: (count) => this.#showBulk(count),
    });
    const verdictEvents = {
      changed: (findings) => this.#redraw(findings),
      saved: () => this.#loadFigures().catch(console.warn),
    };
    this.#triage = new Triage(verdictEvents, signal);
    this.element = this.#layOut();
    this.#showCalendar(calendar);
    bindKeys(this.#shortcuts(), signal);
    poll(() => this.#lookForNews(), POLL_MS, signal);
  }

  /** Fetches the rows that the filters select, and puts the cursor on the finding `id`. */
  async load(id) {
    this.#loading.abort();
    this.#loading = new AbortController();
    const signal = AbortSignal.any([this.#signal, this.#loading.signal]);
    const offset = Number(this.#params.offset) || 0;
    const query = { ...this.#query(), offset, k: PAGE_ROWS, explain: true };
    await this.#triage.settled();
    try {
      const [{ items, total }, findings] = await Promise.all([
        api.get("review/top-k", query, signal),
        this.#loadFigures(),
      ]);
      if (signal.aborted) return;
      this.#noteLoaded(findings);
      this.#triage.follow(items);
      this.#list.show(this.#params.by ? items : newFirst(items), id);
      this.#showFooter(offset, total);
    } catch (error) {
      if (signal.aborted) return;
      this.#list.show([]);
      fill(this.#footer, h("p.problem", visible(error.message)));
    }
  }

  #layOut() {
    const tools = h(
      "div.actions",
      h("button.quiet", { onclick: showKeys }, "Keys", h("kbd", { "aria-hidden": "true" }, "?")),
      this.#refresh,
      exportMenu(() => this.#query()),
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
      this.#notices,
      filterBar(this.#params, (filters) => this.#filter(filters)),
      h("div.panes", h("div.listing", rows, this.#bulk), this.#detail.element),
    );
  }

  #shortcuts() {
    const list = this.#list;
    return {
      next: () => list.step(1),
      previous: () => list.step(-1),
      first: () => list.step(-Infinity),
      last: () => list.step(Infinity),
      attack: () => this.#markByKey("attack"),
      benign: () => this.#markByKey("benign"),
      undo: () => this.#undo(),
      select: () => list.toggle(list.current),
      note: () => this.#open().focusNote(),
      open: () => this.#open().element.focus(),
      back: () => this.#back(),
      search: () => this.element.querySelector("[name=text]").focus(),
      refresh: () => this.#reload(),
      help: showKeys,
    };
  }

  #query() {
    const { offset: _, ...filters } = this.#params;
    return { ...toQuery(filters), day: this.#day };
  }

  #filter(filters) {
    this.#params = { day: this.#params.day, ...filters };
    remember("queue", this.#params);
    this.load();
  }

  async #reload() {
    await this.load(this.#list.current?.id);
    this.#list.focus();
  }

  async #loadFigures() {
    const daily = await api.get("scores/daily", { day: this.#day }, this.#signal);
    fill(this.#figures, dayFigures(daily));
    // Only for a change, or a screen reader would repeat them at every poll.
    const notices = h("div", lagNotice(daily.lag), proxyNotice(daily.proxies));
    if (this.#notices.textContent !== notices.textContent) fill(this.#notices, notices);
    return daily.review.findings;
  }

  #showCalendar(calendar) {
    const state = `${calendar.today} ${calendar.days.length}`;
    if (state === this.#calendarShown) return;
    this.#calendarShown = state;
    const go = (day) => navigate("queue", { ...this.#params, day, offset: null });
    fill(this.#picker, dayPicker(this.#day, calendar, go));
  }

  // Rows never move under an analyst's hands: news only lights up the button.
  async #lookForNews() {
    this.#showCalendar(await api.calendar(this.#signal));
    const more = (await this.#loadFigures()) - this.#findingsWhenLoaded;
    if (more <= 0) return;
    if (!this.#list.findings.length) return this.load();
    fill(this.#refresh, `Show ${plural(more, "more finding")}`).classList.add("primary");
  }

  #noteLoaded(findings) {
    this.#findingsWhenLoaded = findings;
    fill(this.#refresh, "Refresh").classList.remove("primary");
  }

  #showFooter(offset, total) {
    const { day, offset: _, ...filters } = this.#params;
    const hrefAt = (start) => href("queue", { ...this.#params, offset: start || null });
    const pages = pager({ offset, size: PAGE_ROWS, total }, hrefAt);
    if (total) return fill(this.#footer, pages ?? plural(total, "finding"));
    const [text, link, wanted] = Object.keys(filters).length
      ? ["No finding matches these filters.", "Clear the filters", {}]
      : ["Nothing suspicious to review on this day.", "Include unflagged", { unflagged: true }];
    fill(this.#footer, h("p", text), h("a", { href: href("queue", { day, ...wanted }) }, link));
  }

  #showBulk(count) {
    if (count && this.#bulk.hidden) {
      const form = verdictForm((verdict, note) => this.#markSelection(verdict, note));
      const cancel = h("button.quiet", { onclick: () => this.#list.selectAll(false) }, "Cancel");
      fill(this.#bulk, h("strong", { role: "status" }), form, cancel);
    }
    if (count) fill(this.#bulk.firstChild, `${plural(count, "finding")} selected`);
    this.#bulk.hidden = !count;
  }

  #markByKey(verdict) {
    if (this.#bulk.hidden) this.#markCurrent(verdict, this.#detail.note);
    else this.#markSelection(verdict, this.#bulk.querySelector("input").value || this.#detail.note);
  }

  #markCurrent(verdict, note) {
    const { current } = this.#list;
    if (!current) return;
    this.#triage.mark([current], verdict, note);
    this.#list.step(verdict ? 1 : 0);
  }

  #markSelection(verdict, note) {
    this.#triage.mark(this.#list.selection, verdict, note);
    this.#list.selectAll(false);
    this.#list.focus();
  }

  #undo() {
    const index = this.#list.findings.indexOf(this.#triage.undo());
    if (index >= 0) this.#list.moveTo(index);
    this.#list.focus();
  }

  #redraw(findings) {
    for (const finding of findings) this.#list.redraw(finding);
    if (findings.includes(this.#list.current)) this.#detail.redrawVerdict();
  }

  // In a narrow window the detail covers the list while it is open.
  #open() {
    this.element.classList.add("open");
    return this.#detail;
  }

  #back() {
    if (this.#list.element.contains(document.activeElement)) this.#list.selectAll(false);
    this.element.classList.remove("open");
    this.#list.focus();
  }
}
