// The service's names for kinds of attack and outcomes, fetched once after signing in.

import { get } from "./api.js";

export const terms = { kinds: {}, behaviours: [], outcomes: [], notable: [] };

export async function loadTerms() {
  Object.assign(terms, await get("explain/terms"));
}

export const kindName = (kind) => terms.kinds[kind] ?? kind;
