// Calls the public API with the session cookie. Paths are relative, so a proxy may add a prefix.

import { queryString } from "./route.js";

// Another site cannot set this header, which is how the API tells a forged request.
export const CSRF_HEADER = { "X-Requested-With": "urlsift" };

/** `status` is 0 if no answer came. */
class ApiError extends Error {
  constructor(message, response, body = {}) {
    super(message);
    this.status = response?.status ?? 0;
    this.body = body;
    this.endedSession = response?.headers.get("WWW-Authenticate")?.includes("invalid_token");
  }
}

export const get = (path, query, signal) => call("GET", path + queryString(query), { signal });
export const post = (path, body, options) => call("POST", path, { body, ...options });
export const put = (path) => call("PUT", path, {});
export const remove = (path) => call("DELETE", path, {});

let signInAgain;

/** From now on, a call that finds the session over waits for `action(error)` and is sent again. */
export function whenSignedOut(action) {
  signInAgain = action;
}

async function call(method, path, options) {
  const { body, timeoutMs, signal = timeoutMs && AbortSignal.timeout(timeoutMs) } = options;
  const response = await fetch(path, {
    method,
    signal,
    body: JSON.stringify(body),
    headers: { ...CSRF_HEADER, "Content-Type": "application/json" },
  }).catch((error) => {
    if (error.name === "TimeoutError") throw new ApiError("The service did not answer in time.");
    throw signal?.aborted ? error : new ApiError("The service cannot be reached.");
  });
  if (response.ok) return response.status === 204 ? null : response.json();

  const problem = await response.json().catch(() => ({}));
  const message = problem.detail ?? `The service answered ${response.status}.`;
  const error = new ApiError(message, response, problem);
  if (error.status !== 401 || path === "session" || !signInAgain) throw error;
  await signInAgain(error);
  return call(method, path, options);
}
