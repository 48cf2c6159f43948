// The view and its filters live in the address, as `#/queue?kind=sqli`. They are in the fragment
// so that a search for a payload does not land in a proxy's log as if it were an attack.

import { dayOfFinding } from "./days.js";

export function currentRoute() {
  const [, view, query] = location.hash.match(/^#?\/?([^?]*)\??(.*)$/s);
  return { view, params: given(Object.fromEntries(new URLSearchParams(query))) };
}

export const href = (view, params) => `#/${view}${queryString(params)}`;
export const findingHref = (id) => href("queue", { day: dayOfFinding(id), finding: id });

/** Draws a view, afresh if the address is the same. */
export function navigate(view, params) {
  if (location.hash === href(view, params)) dispatchEvent(new Event("hashchange"));
  else location.hash = href(view, params);
}

/** Changes the address without drawing the view again. With `asStep`, Back leads to the old one. */
export function remember(view, params, { asStep = false } = {}) {
  const address = href(view, params);
  if (address === location.hash) return;
  if (asStep) history.pushState(null, "", address);
  else history.replaceState(history.state, "", address);
}

/** `?a=1&b=2`, without the empty values. */
export function queryString(params = {}) {
  const query = String(new URLSearchParams(given(params)));
  return query && `?${query}`;
}

/** The object without its empty values. */
export function given(params) {
  return Object.fromEntries(Object.entries(params).filter(([, value]) => (value ?? "") !== ""));
}
