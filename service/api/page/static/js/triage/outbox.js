// Sends changes to the service one at a time and in order, whichever view is on screen by then.

import * as api from "../lib/api.js";

const PATIENCE_MS = 30_000;

let last = Promise.resolve();
let waiting = 0;

addEventListener("beforeunload", (event) => {
  if (waiting) event.preventDefault();
});

/** Runs `task` after all that came before it. */
export function enqueue(task) {
  waiting += 1;
  last = last
    .then(task)
    .catch(reportError)
    .finally(() => {
      waiting -= 1;
    });
}

export const send = (path, body) => api.post(path, body, { timeoutMs: PATIENCE_MS });

/** Resolves to what `read` gives at a moment when no change is on its way. */
export async function whenSaved(read) {
  const before = last;
  await before;
  const answer = await read();
  return before === last ? answer : whenSaved(read);
}
