// The view and its filters live in the address, as `#/queue?kind=sqli`. They are in the fragment
// so that a search for a payload does not land in a proxy's log as if it were an attack.

export function currentRoute() {
  const [, view, query] = location.hash.match(/^#?\/?([^?]*)\??(.*)$/s);
  return { view, params: Object.fromEntries(new URLSearchParams(query)) };
}

export const href = (view, params) => `#/${view}${queryString(params)}`;

export function navigate(view, params) {
  location.hash = href(view, params);
}

/** Changes the address without drawing the view again. */
export function remember(view, params) {
  history.replaceState(null, "", href(view, params));
}

/** `?a=1&b=2`, without the empty values. */
export function queryString(params = {}) {
  const given = Object.entries(params).filter(([, value]) => (value ?? "") !== "");
  return given.length ? `?${new URLSearchParams(given)}` : "";
}
