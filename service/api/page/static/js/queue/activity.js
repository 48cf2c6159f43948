// What lies behind a finding: its own requests, and everything that its client did that day.

import * as api from "../lib/api.js";
import { fill, h } from "../lib/dom.js";
import * as format from "../lib/format.js";
import { href } from "../lib/route.js";
import { sent, sentInFull, visible } from "../lib/sent.js";
import { choice, facts } from "../lib/widgets.js";

// Rows that the cursor only passes over are not looked up.
const DWELL_MS = 200;
const TIMELINE_REQUESTS = 100;

export function activity(finding, signal) {
  const requests = h("div.stack");
  const timeline = h("div.stack");
  const clients = finding.client_samples;
  const showTimeline = (client) => load(timeline, () => clientTimeline(finding, client, signal));
  setTimeout(() => {
    if (signal.aborted) return;
    load(requests, () => ownRequests(finding, signal));
    if (clients.length) showTimeline(clients[0]);
  }, DWELL_MS);

  const names = Object.fromEntries(clients.map((client) => [client, visible(client)]));
  const picker = choice("client", names, clients[0], "Whose timeline");
  picker.addEventListener("change", () => showTimeline(picker.value));
  const heading = h("div.spread", h("h3", "Client’s timeline"), clients.length > 1 && picker);
  return [
    h("section.stack", h("h3", "Requests"), requests),
    clients.length > 0 && h("section.stack", heading, timeline),
  ];
}

async function load(element, draw) {
  fill(element, await draw().catch((error) => h("p.problem", visible(error.message))));
}

async function ownRequests({ id, count }, signal) {
  const { requests } = await api.get(`review/${encodeURIComponent(id)}`, {}, signal);
  const shown = requests.reduce((total, request) => total + request.count, 0);
  const note = `Showing ${format.count(shown)} of ${format.count(count)}, the most urgent first.`;
  const agent = requests[0]?.user_agent;
  return [
    requestList("Requests", requests),
    shown < count && h("p.muted", note),
    agent && facts([["User agent", sentInFull(agent)]]),
  ];
}

async function clientTimeline({ day }, client, signal) {
  const { items, total } = await api.get("requests", { day, client, k: TIMELINE_REQUESTS }, signal);
  const all = `${format.plural(total, "request")} from ${visible(client)} this day`;
  const link = h("a", { href: href("requests", { day, client }) }, all);
  return [
    requestList("Client’s timeline", items),
    h("p.muted", items.length < total && `The first ${items.length} of `, link),
  ];
}

function requestList(label, requests) {
  const line = ({ time, status, method, url, malicious, count }) =>
    h(
      malicious ? "li.flagged" : "li",
      h("time", { datetime: time }, format.clock(time)),
      h("span", status ?? format.NOTHING),
      sent(method ? `${method} ${url}` : url),
      count > 1 && h("span", `×${format.count(count)}`),
      malicious && h("span.unseen", "flagged"),
    );
  return h("ol.timeline", { tabindex: 0, "aria-label": label }, requests.map(line));
}
