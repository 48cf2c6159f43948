// One line at the foot of the window, which screen readers also speak.

import { visible } from "./sent.js";

const SHOWN_MS = 5000;
let timer;

export function toast(message, { failed = false } = {}) {
  const element = document.querySelector(".toast");
  element.textContent = visible(message);
  element.classList.toggle("failed", failed);
  clearTimeout(timer);
  timer = setTimeout(() => element.replaceChildren(), failed ? 2 * SHOWN_MS : SHOWN_MS);
}

export function toastError(error) {
  if (error.name !== "AbortError") toast(error.message, { failed: true });
}
