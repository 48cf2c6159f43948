// Gets a session: from a login link, from the cookie, or by asking for a token.

import * as api from "../lib/api.js";
import { fill, h } from "../lib/dom.js";
import { onSubmit } from "../lib/widgets.js";

/** Resolves to `{name, role}` once someone is signed in. */
export async function signIn(main) {
  const token = takeTokenFromLink();
  const session =
    (token && (await api.post("session", { token }).catch(ifRefused))) ||
    (await api.get("session").catch(ifRefused));
  return session ?? askForToken(main, token ? "That login link is no longer valid." : "");
}

function takeTokenFromLink() {
  const token = new URLSearchParams(location.hash.slice(1)).get("token");
  if (token) history.replaceState(null, "", location.pathname);
  return token;
}

function ifRefused(error) {
  if (error.status !== 401 && error.status !== 403) throw error;
  return null;
}

function askForToken(main, complaint) {
  const problem = h("p.problem", { role: "alert" }, complaint);
  const input = h("input", {
    id: "token",
    name: "token",
    type: "password",
    autocomplete: "current-password",
    required: true,
  });
  const form = h(
    "form.card.stack.sign-in",
    h("h1.brand", h("img", { src: "static/icon.svg", alt: "", width: 26 }), "Sign in to urlsift"),
    h("label", { for: "token" }, "Token"),
    input,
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
  fill(main, form);
  input.focus();
  // A login link pasted into this tab changes only the fragment, which loads nothing by itself.
  addEventListener("hashchange", () => form.isConnected && location.reload());
  return new Promise((resolve) => {
    onSubmit(form, ({ token }) => {
      api.post("session", { token: token.trim() }).then(resolve, (error) => {
        fill(problem, error.status === 401 ? "That token is not valid." : error.message);
      });
    });
  });
}
