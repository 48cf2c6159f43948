// Fetching one page of a day's findings, and the line under it that says what it leaves out.

import * as api from "../lib/api.js";
import { h } from "../lib/dom.js";
import { count, plural } from "../lib/format.js";
import { href } from "../lib/route.js";
import { nothingFound, pager } from "../parts/widgets.js";
import { toQuery } from "./filters.js";

const PAGE_ROWS = 1000;

/** Resolves to the answer of `/review/top-k`, in the order shown, with the day's figures. */
export async function fetchPage(params, signal) {
  const query = { ...toQuery(params), k: PAGE_ROWS, explain: true };
  const [page, daily] = await Promise.all([
    api.get("review/top-k", query, signal),
    api.get("scores/daily", { day: params.day }, signal),
  ]);
  return { ...page, items: params.by ? page.items : newFirst(page.items), daily };
}

/** Resolves to a finding, or to null if it is gone. */
export function fetchFinding(id, signal) {
  return api.get(`review/${encodeURIComponent(id)}`, {}, signal).catch((error) => {
    if (error.status !== 404) throw error;
    return null;
  });
}

/** Keeps the service's order, but moves what is new to the front of each outcome. */
function newFirst(findings) {
  const runs = Map.groupBy(findings, ({ suspicious, outcome }) => suspicious && outcome);
  return [...runs].flatMap(([outcome, run]) =>
    outcome ? run.toSorted((a, b) => b.new - a.new) : run,
  );
}

export function footer(params, { offset, total, as_of, lag, daily }) {
  const { day, offset: _, as_of: __, ...filters } = params;
  const isFiltered = Object.keys(filters).length > 0;
  const link = (text, wanted) => h("a", { href: href("queue", { day, ...wanted }) }, text);
  // With `as_of`, what was judged on this page keeps its place, so the next page skips nothing.
  const hrefAt = (start) =>
    href("queue", { day, ...filters, offset: start || null, as_of: filters.verdict && as_of });
  const listed = `${plural(total, "finding")}${isFiltered ? " with these filters" : ""}`;
  const none = isFiltered
    ? "No finding matches these filters."
    : "Nothing suspicious to review on this day.";
  const { known, ignored } = daily.hidden;
  return [
    total
      ? (pager({ offset, size: PAGE_ROWS, total }, hrefAt) ?? h("p", listed))
      : nothingFound(daily.requests ? none : "This day has no traffic.", lag),
    h(
      "p.links",
      isFiltered
        ? link("Clear the filters")
        : [
            known > 0 &&
              link(`${count(known)} more that earlier verdicts cover`, { verdict: "any" }),
            ignored > 0 &&
              link(`${plural(ignored, "request")} that rules hide`, { verdict: "ignored" }),
            !total && daily.requests > 0 && link("Include unflagged", { unflagged: true }),
          ],
    ),
  ];
}
