// Calls the public API with the session cookie. Paths are relative, so a proxy may add a prefix.

import { queryString } from "./route.js";

// Another site cannot set this header, which is how the API tells a forged request.
export const CSRF_HEADER = { "X-Requested-With": "urlsift" };

class ApiError extends Error {
  constructor(status, message) {
    super(message);
    this.status = status;
  }
}

export const get = (path, query, signal) => call("GET", path + queryString(query), { signal });
export const post = (path, body) => call("POST", path, { body });
export const remove = (path) => call("DELETE", path, {});

/** Today, the time zone, and the days that hold traffic. */
export const calendar = (signal) => get("scores/days", { limit: 1 }, signal);

async function call(method, path, { body, signal }) {
  const response = await fetch(path, {
    method,
    signal,
    body: JSON.stringify(body),
    headers: { ...CSRF_HEADER, "Content-Type": "application/json" },
  }).catch((error) => {
    throw signal?.aborted ? error : new ApiError(0, "The service cannot be reached.");
  });
  if (response.ok) return response.status === 204 ? null : response.json();

  if (response.status === 401 && path !== "session") dispatchEvent(new Event("signedout"));
  const problem = await response.json().catch(() => ({}));
  throw new ApiError(response.status, problem.detail ?? `The service answered ${response.status}.`);
}
