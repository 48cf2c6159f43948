// Gets a session: from a login link, from the cookie, or by asking for a token.

import * as api from "../lib/api.js";
import { fill, h } from "../lib/dom.js";
import { capital } from "../lib/format.js";
import { onSubmit } from "../parts/forms.js";

const STALE_LINK = "That login link is no longer valid. It works once, within an hour.";

/** Resolves to `{name, role}` once someone is signed in, and keeps them so. */
export async function signIn() {
  // A login link pasted into this tab changes only the fragment, which loads nothing by itself.
  addEventListener("hashchange", (event) => {
    if (!tokenInLink()) return;
    event.stopImmediatePropagation();
    location.reload();
  });
  const session = await firstSession();
  let asking;
  // The view stays behind the form, with whatever was typed in it or is waiting to be saved.
  api.whenSignedOut((error) => {
    asking ??= askForToken(reasonOf(error) ?? "The session has ended.").then(({ name }) => {
      if (name !== session.name) return new Promise(() => location.reload());
      asking = null;
    });
    return asking;
  });
  return session;
}

async function firstSession() {
  const token = tokenInLink();
  if (token) history.replaceState(null, "", location.pathname);
  const fromCookie = () => api.get("session");
  try {
    return await (token ? api.post("session", { token }).catch(fromCookie) : fromCookie());
  } catch (error) {
    if (error.status !== 401 && error.status !== 403) throw error;
    return askForToken(token ? STALE_LINK : reasonOf(error));
  }
}

const tokenInLink = () => new URLSearchParams(location.hash.slice(1)).get("token");
const reasonOf = (error) => (error.endedSession ? `${capital(error.message)}.` : null);

function askForToken(complaint) {
  const problem = h("p.problem", { role: "alert" }, complaint);
  const form = h(
    "form.stack",
    h("h1.brand", h("img", { src: "static/icon.svg", alt: "", width: 26 }), "Sign in to urlsift"),
    h("label", { for: "token" }, "Token"),
    h("input", {
      id: "token",
      name: "token",
      type: "password",
      autocomplete: "current-password",
      required: true,
    }),
    h("button.primary", "Sign in"),
    problem,
    h(
      "p.muted",
      h("code", "urlsift serve"),
      " prints a login link when it starts. An admin makes tokens for others with ",
      h("code", "urlsift tokens"),
      ".",
    ),
  );
  // Escape closes any dialog, and this one must stay.
  const onclose = () => dialog.isConnected && dialog.showModal();
  const dialog = h("dialog.sign-in", { "aria-label": "Sign in", onclose }, form);
  document.body.append(dialog);
  dialog.showModal();
  return new Promise((resolve) => {
    onSubmit(form, async ({ token }) => {
      try {
        resolve(await api.post("session", { token: token.trim() }));
        dialog.close(); // which gives the focus back
        dialog.remove();
      } catch (error) {
        fill(problem, error.status === 401 ? "That token is not valid." : error.message);
      }
    });
  });
}
