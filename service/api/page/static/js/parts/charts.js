// Charts in plain elements, which reflow with the window.

import { fill, h } from "../lib/dom.js";
import * as format from "../lib/format.js";
import { table } from "./widgets.js";

const AXIS_LABELS = 7;
const LIGHTEST_SHADE = 0.25;

/**
 * Upright bars, with their numbers as a table too.
 * A bar is `{name, tick, value, href, style}`; a null value leaves a gap.
 * `scale` comes from `linear`, `logarithmic` or `SHARES`.
 */
export function barChart({ title, caption, heading, bars, scale }) {
  const readout = h("span.readout", { "aria-hidden": "true" });
  const stride = Math.ceil(bars.length / AXIS_LABELS);
  const column = (bar, index) => {
    const onpointerenter = () => fill(readout, `${bar.name}: `, h("strong", scale.text(bar.value)));
    return h(
      bar.href ? "a.column" : "div.column",
      { href: bar.href, tabindex: bar.href && -1, onpointerenter },
      bar.value !== null && sized(h(`span.bar.${bar.style}`), "height", scale.share(bar.value)),
      index % stride === 0 && h("span.tick", bar.tick),
    );
  };
  const rule = (value) =>
    sized(h("div.rule", h("span", scale.label(value))), "bottom", scale.share(value));
  const plot = h(
    "div.plot",
    { "aria-hidden": "true", onpointerleave: () => fill(readout) },
    scale.ticks.map(rule),
    bars.map(column),
  );
  const columns = [
    { name: heading, cell: (bar) => (bar.href ? h("a", { href: bar.href }, bar.name) : bar.name) },
    { name: title, cell: (bar) => scale.text(bar.value), numeric: true },
  ];
  const numbers = h("details", h("summary", "As a table"), table(title, columns, bars));
  return chartCard(title, caption, readout, plot, numbers);
}

/** A row of shaded cells for each `{name, values}`, largest total first. `columns` name the cells. */
export function heatMap({ title, caption, columns, rows }) {
  const readout = h("span.readout", { "aria-hidden": "true" });
  const top = Math.max(...rows.flatMap(({ values }) => values));
  const total = ({ values }) => values.reduce((sum, value) => sum + value, 0);
  function cell(name, value, index) {
    const onpointerenter = () =>
      fill(readout, `${name}, ${columns[index]}: `, h("strong", format.count(value)));
    const shade = value && LIGHTEST_SHADE + (1 - LIGHTEST_SHADE) * Math.sqrt(value / top);
    return h("span", { onpointerenter }, sized(h("span.bar.flagged"), "opacity", shade));
  }
  const line = (row) =>
    h(
      "li",
      h("span", row.name),
      h(
        "span.cells",
        row.values.map((value, index) => cell(row.name, value, index)),
      ),
      h("span.number", format.count(total(row))),
    );
  const lines = rows.toSorted((a, b) => total(b) - total(a)).map(line);
  const map = h("ol.heat-map", { onpointerleave: () => fill(readout) }, lines);
  return chartCard(title, caption, readout, rows.length ? map : h("p.muted", "None."));
}

/** Counts from zero to a round number. */
export function linear(values) {
  const step = roundStep(Math.max(...values, 1) / 4);
  const steps = Math.ceil(Math.max(...values, 1) / step);
  const ticks = Array.from({ length: steps + 1 }, (_, index) => index * step);
  return { ticks, share: (value) => value / ticks.at(-1), label: format.brief, text: format.count };
}

/** Counts in powers of ten, for when a few attacks stand beside millions of harmless requests. */
export function logarithmic(values) {
  const powers = Math.ceil(Math.log10(Math.max(...values, 10)));
  const ticks = [0, ...Array.from({ length: powers + 1 }, (_, power) => 10 ** power)];
  const share = (value) => (value ? (Math.log10(value) + 1) / (powers + 1) : 0);
  return { ticks, share, label: format.brief, text: format.count };
}

export const SHARES = {
  ticks: [0, 0.25, 0.5, 0.75, 1],
  share: (value) => value,
  label: format.percent,
  text: format.percent,
};

function roundStep(least) {
  const magnitude = 10 ** Math.floor(Math.log10(Math.max(least, 1)));
  return [1, 2, 5, 10].map((factor) => factor * magnitude).find((step) => step >= least);
}

function chartCard(title, caption, readout, ...content) {
  const head = h("div", h("div.spread", h("h2", title), readout), h("p.muted", caption));
  return h("section.card.stack", head, content);
}

// Through the style object, since the content security policy forbids style attributes.
function sized(element, property, share) {
  element.style[property] = `${share * 100}%`;
  return element;
}
