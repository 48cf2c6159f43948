// Charts of the newest days that hold traffic.

import * as api from "../lib/api.js";
import { barChart, heatMap, linear, logarithmic, SHARES } from "../lib/charts.js";
import { connectTraffic } from "../lib/connect.js";
import { h } from "../lib/dom.js";
import * as format from "../lib/format.js";
import { href, navigate } from "../lib/route.js";
import { kindName } from "../lib/terms.js";
import { choice, figures, onSubmit } from "../lib/widgets.js";

const SPANS = { 1: "1 day", 7: "7 days", 30: "30 days", 90: "90 days" };
const THRESHOLD = 0.5;

export async function trendsView({ params: { days: span = "30", end }, signal }) {
  const { items: days, days: all } = await api.get("scores/days", { limit: span, end }, signal);
  if (!all.length) return connectTraffic();
  if (!days.length) throw new Error(`The first day with traffic is ${all[0]}.`);

  const picker = h(
    "form.actions",
    choice("days", SPANS, span, "How many days"),
    h(
      "label",
      "up to",
      h("input", { name: "end", type: "date", value: end ?? all.at(-1), min: all[0] }),
    ),
    h("button", "Show"),
  );
  onSubmit(picker, (fields) => navigate("trends", fields));
  const period = `${format.plural(days.length, "day")} with traffic, ${days[0].day} to ${days.at(-1).day}`;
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
        "What was left to read after grouping.",
        "flagged",
        days,
        (day) => day.review.findings,
      ),
      precisionChart(days),
      kindsChart(days),
      scoreChart(days),
    ),
  );
}

const sum = (days, value) => days.reduce((total, day) => total + value(day), 0);

function totals(days) {
  const attacks = sum(days, (day) => day.review.attack);
  const reviewed = attacks + sum(days, (day) => day.review.benign);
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
  const caption = "Of the findings with a verdict, the share marked as attacks.";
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
