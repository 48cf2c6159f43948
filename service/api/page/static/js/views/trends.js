// Charts by calendar day. A day without traffic is a gap.

import * as api from "../lib/api.js";
import { addDays, isDay } from "../lib/days.js";
import { h } from "../lib/dom.js";
import * as format from "../lib/format.js";
import { href, navigate, remember } from "../lib/route.js";
import { kindName } from "../lib/terms.js";
import { barChart, heatMap, linear, logarithmic, SHARES } from "../parts/charts.js";
import { connectTraffic } from "../parts/connect.js";
import { choice, onSubmit } from "../parts/forms.js";
import { figures } from "../parts/widgets.js";

const SPANS = { 1: "1 day", 7: "7 days", 30: "30 days", 90: "90 days" };
const MOST_DAYS = 366;
const THRESHOLD = 0.5;
const NO_TRAFFIC = {
  requests: null,
  malicious: null,
  kinds: {},
  review: { findings: null, reviewed: 0, precision: null },
};

export async function trendsView({ params: { days: span = "30", end }, calendar, signal }) {
  const length = Number(span);
  if (!Number.isInteger(length) || length < 1 || length > MOST_DAYS) {
    throw new Error(`“${span}” is not a number of days from 1 to ${MOST_DAYS}.`);
  }
  if (end && !isDay(end)) throw new Error(`“${end}” is not a day. Write it like 2030-01-31.`);
  const { days: all, today, lag } = await calendar;
  if (!all.length) return connectTraffic(lag, signal);
  // Up to today, so that an outage shows. Old logs would then draw nothing at all.
  end ??= all.at(-1) > addDays(today, -length) ? today : all.at(-1);
  const start = addDays(end, 1 - length);
  const { items } = await api.get("scores/days", { start, end, limit: length }, signal);
  remember("trends", { days: span, end });

  const days = Array.from({ length }, (_, index) => addDays(start, index)).map(
    (day) => items.find((item) => item.day === day) ?? { ...NO_TRAFFIC, day },
  );
  const picker = h(
    "form.actions",
    choice("days", SPANS, span, "How many days"),
    h("label", "up to", h("input", { name: "end", type: "date", value: end })),
    h("button", "Show"),
  );
  onSubmit(picker, (fields) => navigate("trends", fields));
  const period = `${start} to ${end}: traffic on ${items.length} of ${format.plural(length, "day")}.`;
  return h(
    "div.view.stack",
    h("div.spread", h("div", h("h1", "Trends"), h("p.muted", period)), picker),
    h("div.card", totals(days)),
    h(
      "div.columns",
      dailyChart("Traffic", "Requests a day.", "traffic", days, (day) => day.requests),
      dailyChart(
        "Flagged",
        "Requests that look like attacks.",
        "flagged",
        days,
        (day) => day.malicious,
      ),
      dailyChart(
        "Findings",
        "What was left to read when each day’s last request came.",
        "flagged",
        days,
        (day) => day.review.findings,
      ),
      precisionChart(days),
      kindsChart(days),
      items.length > 0 && scoreChart(items),
    ),
  );
}

const sum = (days, value) => days.reduce((total, day) => total + value(day), 0);

function totals(days) {
  const reviewed = sum(days, ({ review }) => review.reviewed);
  const attacks = sum(days, ({ review }) => review.precision * review.reviewed);
  return figures([
    ["Requests", format.count(sum(days, (day) => day.requests))],
    ["Flagged", format.count(sum(days, (day) => day.malicious))],
    ["Findings", format.count(sum(days, (day) => day.review.findings))],
    ["Reviewed", format.count(reviewed)],
    ["Precision", format.percent(reviewed ? attacks / reviewed : null)],
  ]);
}

function dailyChart(title, caption, style, days, value, scale = linear(days.map(value))) {
  const bars = days.map((daily) => ({
    name: daily.day,
    tick: daily.day.slice(5),
    value: value(daily),
    href: href("queue", { day: daily.day }),
    style,
  }));
  return barChart({ title, caption, heading: "Day", bars, scale });
}

function precisionChart(days) {
  const caption = "Of the flagged findings with a verdict, the share marked as attacks.";
  const precision = (day) => day.review.precision;
  return dailyChart("Reviewed precision", caption, "reviewed", days, precision, SHARES);
}

function kindsChart(days) {
  const kinds = new Set(days.flatMap((day) => Object.keys(day.kinds)));
  const rows = [...kinds].map((kind) => ({
    name: kindName(kind),
    values: days.map((day) => day.kinds[kind] ?? 0),
  }));
  const caption = "Flagged requests by attack family, with a cell for each day.";
  return heatMap({ title: "Kinds", caption, columns: days.map(({ day }) => day), rows });
}

function scoreChart(days) {
  const counts = days[0].histogram.map((_, bin) => sum(days, (day) => day.histogram[bin]));
  const edge = (bin) => (bin / counts.length).toFixed(2);
  const bars = counts.map((value, bin) => ({
    name: `${edge(bin)}–${edge(bin + 1)}`,
    tick: edge(bin),
    value,
    style: bin / counts.length >= THRESHOLD ? "flagged" : "traffic",
  }));
  const caption = `Requests by score, on a logarithmic scale. From ${THRESHOLD} they are flagged.`;
  return barChart({ title: "Scores", caption, heading: "Score", bars, scale: logarithmic(counts) });
}
