// Keeps a view fresh while it is on screen.

/** Runs `task` every `intervalMs` until `signal` aborts, skipping turns while the tab is hidden. */
export function poll(task, intervalMs, signal) {
  setTimeout(async () => {
    if (signal.aborted) return;
    // A failed turn leaves the last answer on screen, and the next turn tries again.
    if (!document.hidden) await task().catch(console.warn);
    poll(task, intervalMs, signal);
  }, intervalMs);
}
