// What a view shows while the service has had no traffic.

import { h } from "../lib/dom.js";
import { nothingFound } from "./widgets.js";

/** Says how to connect traffic, and draws the view again once some has come. */
export function connectTraffic(lag, signal) {
  const look = ({ detail }) => detail.days.length && dispatchEvent(new Event("hashchange"));
  addEventListener("calendar", look, { signal });
  if (lag.requests) return h("div.view.narrow", nothingFound("", lag));

  const service = new URL(".", location.href).href.replace(/\/$/, "");
  const way = (title, text, command) =>
    h("section.card.stack", h("h2", title), h("p.muted", text), h("pre.block", command));
  return h(
    "div.view.narrow.stack",
    h("h1", "No traffic yet"),
    h("p.muted", "Findings appear here a few seconds after the first requests arrive."),
    way(
      "Follow an access log",
      "On this machine. Old and gzipped logs work too, and each request lands on its own day.",
      "urlsift send --follow /var/log/nginx/access.log",
    ),
    way(
      "Post log lines",
      "From anywhere, with an ingest token. Vector, Fluent Bit and Logstash post to this route.",
      `curl ${service}/ingest -H "Authorization: Bearer $URLSIFT_TOKEN" --data-binary @access.log`,
    ),
    way(
      "Look around first",
      "Generated shop traffic with a few attacks, kept apart from your data.",
      "urlsift serve --demo --port 8001",
    ),
  );
}
