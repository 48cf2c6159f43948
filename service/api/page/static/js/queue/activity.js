// What lies behind a finding: its verdicts, its own requests, and all that its client did that day.

import * as api from "../lib/api.js";
import { fill, h } from "../lib/dom.js";
import * as format from "../lib/format.js";
import { href } from "../lib/route.js";
import { choice } from "../parts/forms.js";
import { evidenceLine, isInHeader, requestLine } from "../parts/request.js";
import { sentInFull, visible } from "../parts/sent.js";
import { facts, nothingFound, problem } from "../parts/widgets.js";
import { verdictHistory } from "../triage/history.js";

// Rows that the cursor only passes over are not looked up.
const DWELL_MS = 200;
const TIMELINE_REQUESTS = 100;

export function activity(finding, signal) {
  const own = h("div");
  const timeline = h("div.stack");
  const clients = finding.client_samples;
  const showTimeline = (client) => load(timeline, () => clientTimeline(finding, client, signal));
  setTimeout(() => {
    if (signal.aborted) return;
    load(own, () => ownRequests(finding, signal));
    if (clients.length) showTimeline(clients[0]);
  }, DWELL_MS);

  const names = Object.fromEntries(clients.map((client) => [client, visible(client)]));
  const picker = choice("client", names, clients[0], "Whose timeline");
  picker.addEventListener("change", () => showTimeline(picker.value));
  const heading = h("div.spread", h("h3", "Client’s timeline"), clients.length > 1 && picker);
  return [own, clients.length > 0 && h("section.stack", heading, timeline)];
}

async function load(element, draw) {
  fill(element, await draw().catch(problem));
}

async function ownRequests({ id, count }, signal) {
  const { requests, history } = await api.get(`review/${encodeURIComponent(id)}`, {}, signal);
  const shown = requests.reduce((total, request) => total + request.count, 0);
  const note = `Showing ${format.count(shown)} of ${format.count(count)}, the most urgent first.`;
  const agent = requests[0]?.user_agent;
  return [
    history.length > 0 && h("section.stack", h("h3", "History"), verdictHistory(history)),
    h(
      "section.stack",
      h("h3", "Requests"),
      requestList("Requests", requests),
      shown < count && h("p.muted", note),
      agent && facts([["User agent", sentInFull(agent)]]),
    ),
  ];
}

async function clientTimeline({ day }, client, signal) {
  const query = { day, client, k: TIMELINE_REQUESTS };
  const { items, total, lag } = await api.get("requests", query, signal);
  if (!total) return nothingFound("The archive holds none of its requests.", lag);
  const all = `${format.plural(total, "request")} from ${visible(client)} this day`;
  const link = h("a", { href: href("requests", { day, client }) }, all);
  return [
    requestList("Client’s timeline", items),
    h("p.muted", items.length < total && `The first ${items.length} of `, link),
  ];
}

function requestList(label, requests) {
  const line = ({ time, status, malicious, count, ...request }) =>
    h(
      malicious ? "li.flagged" : "li",
      h("time", { datetime: time }, format.clock(time)),
      h("span", status ?? format.NOTHING),
      h("div", requestLine(request), isInHeader(request) && evidenceLine(request)),
      count > 1 && h("span", `×${format.count(count)}`),
      malicious && h("span.unseen", "flagged"),
    );
  return h("ol.timeline", { tabindex: 0, "aria-label": label }, requests.map(line));
}
