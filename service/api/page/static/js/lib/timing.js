// Work that repeats, and answers that may come out of order.

/** Runs `task` every `intervalMs` until `signal` aborts, skipping turns while the tab is hidden. */
export function poll(task, intervalMs, signal) {
  setTimeout(async () => {
    if (signal?.aborted) return;
    // A failed turn leaves the last answer on screen, and the next turn tries again.
    if (!document.hidden) await task().catch(console.warn);
    poll(task, intervalMs, signal);
  }, intervalMs);
}

/** Returns a function that gives a new signal and aborts the one before, as `signal` does too. */
export function latestOnly(signal) {
  let latest;
  return () => {
    latest?.abort();
    latest = new AbortController();
    return signal ? AbortSignal.any([signal, latest.signal]) : latest.signal;
  };
}

/** Returns `action`, run at once but at most every `intervalMs`. The last call is never lost. */
export function throttled(action, intervalMs) {
  let state = "idle";
  return function run() {
    if (state !== "idle") {
      state = "due";
      return;
    }
    state = "resting";
    action();
    setTimeout(() => {
      const isDue = state === "due";
      state = "idle";
      if (isDue) run();
    }, intervalMs);
  };
}
