// A conversation, as a diagram of which message led to which, and as a timeline.

import { get } from "./api.js";
import { code, disclosure, empty, heading, html, searchBox, svg, table, tag } from "./dom.js";
import { clock, counted, latency, preview } from "./format.js";

const TONES = { handled: "good", retried: "warn", postponed: "warn", dead: "bad" };
const [ROW, INDENT, MOST_MESSAGES, MOST_ROWS] = [38, 28, 200, 1000];

export function conversations({ argument: term, load }) {
  load(async (reload) => {
    const find = (text) => (text === term ? reload() : (location.hash = `history/${encodeURIComponent(text)}`));
    const detail = "Find a conversation by a message's id, a correlation id, a partition key or an idempotency key.";
    const top = heading("History", detail, searchBox("Id or key", term, find));
    if (!term) return top;
    const trace = await get("trace", { search: term });
    if (!trace) return empty("This bus has no store", "Name the application's with --store.");
    const found = [...Map.groupBy(trace.entries, (it) => it.correlation_id ?? it.id)];
    return [
      top,
      found.length === 0 && empty("Nothing has this id or key", "Only a bus that connects with .history(..) keeps any."),
      trace.is_cut && html("p", { class: "varies" }, "There is more than this, which is the latest."),
      found.map(conversation),
    ];
  });
}

function conversation([id, entries]) {
  const messages = Map.groupBy(entries, (it) => it.id);
  const began = new Date(entries[0].time);
  const detail = [code(id), ` has ${counted(messages.size, "message")}, from ${began.toDateString()} ${clock(began)}.`];
  const row = (it) => {
    const [text, offset] = [it.error ?? it.body, (new Date(it.time) - began) / 1000];
    const cells = [
      html("time", { datetime: it.time, title: it.time }, `+${latency(offset)}`),
      [tag(it.event.replaceAll("-", " "), TONES[it.event]), it.attempt > 1 && ` #${it.attempt}`],
      html("code", { title: it.id }, it.type),
      [it.endpoint ?? "its subscribers", it.handler && ` (${it.handler})`],
      code(it.process),
      text && disclosure(preview(text), () => html("pre", {}, text)),
    ];
    return html("tr", {}, cells.map((cell) => html("td", {}, cell)));
  };
  return [
    heading("Conversation", detail),
    causes(messages),
    table(["Time", "Event", "Message", "Endpoint", "Process", "Error or body"], entries.slice(0, MOST_ROWS).map(row)),
    entries.length > MOST_ROWS && html("p", { class: "varies" }, "Run ", code("busway trace"), " for the rest."),
  ];
}

/** Each message is drawn under the one whose handler sent it, with how it last fared at each endpoint. */
function causes(messages) {
  const parentOf = ([first]) => (messages.has(first.causation_id) ? first.causation_id : null);
  const children = Map.groupBy(messages.values(), parentOf);
  const shapes = [];
  let [count, width] = [0, 0];
  const draw = (entries, depth, parentY) => {
    if (count === MOST_MESSAGES) return;
    const [{ id, type }, x, y] = [entries[0], 1 + depth * INDENT, ROW * (count++ + 0.5)];
    const fates = [...new Map(entries.filter((it) => it.attempt).map((it) => [it.endpoint, it.event]))];
    const notes = fates.map(([endpoint, event]) => svg("tspan", { class: TONES[event], dx: 12 }, `${event} at ${endpoint}`));
    const box = 24 + 8 * type.length;
    width = Math.max(width, x + box + 8 * notes.reduce((sum, it) => sum + it.textContent.length + 2, 0));
    shapes.push(
      depth > 0 && svg("path", { d: `M${x - INDENT / 2},${parentY + 14}V${y}H${x}` }),
      svg("g", {}, svg("title", {}, id), svg("rect", { x, y: y - 14, width: box, height: 28, rx: 6 })),
      svg("text", { x: x + box / 2, y, class: "type" }, type),
      svg("text", { x: x + box, y, class: "fates" }, notes),
    );
    for (const child of children.get(id) ?? []) draw(child, depth + 1, y);
  };
  for (const root of children.get(null) ?? []) draw(root, 0);
  return html("div", { class: "card scrolls causes" }, svg("svg", { width, height: ROW * count }, shapes));
}
