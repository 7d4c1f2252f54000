import { post } from "./api.js";
import { sparkline } from "./chart.js";
import { diagram } from "./diagram.js";
import { action, confirmed } from "./dialogs.js";
import { empty, fill, heading, html, refill, searchBox, table, tag } from "./dom.js";
import { counted, duration, figure, latency, rate, unknown } from "./format.js";
import { series, timeToDrain } from "./series.js";

const FIGURES = { ready: "Ready", in_flight: "In flight", delayed: "Delayed", dead: "Dead", done_per_second: "Per second" };
const TITLES = ["Endpoint", "Ready", "In flight", "Delayed", "Dead", "Per second", "Latency", "Oldest", "Drains in", ""];
/** The figures that lead to the messages behind them. */
const VIEWS = { ready: "waiting", dead: "dead" };
const CHARTED_IN_ROWS = ["ready", "done_per_second"];

/** Unknown if any part of it is. */
function total(byName, state) {
  const counts = [...byName.values()].map((endpoint) => endpoint[state]);
  return counts.includes(null) ? null : counts.reduce((sum, count) => sum + count, 0);
}

function charted(state, valueIn, hasChart = true) {
  const points = series(valueIn);
  const [, latest] = points.at(-1);
  const text = state === "done_per_second" ? rate(latest) : figure(latest);
  return [html("b", { class: latest ? state : "none" }, text), hasChart && sparkline(points, state)];
}

function tile([state, title]) {
  const chart = charted(state, (byName) => total(byName, state));
  return html("div", { class: "card tile" }, html("span", {}, title), chart);
}

function inStore({ scheduled, parked }) {
  return [
    scheduled > 0 && html("a", { href: "#scheduled" }, tag(`${counted(scheduled, "message")} scheduled in the store`)),
    parked > 0 && html("a", { href: "#dead/.parked" }, tag(`${counted(parked, "message")} parked in the store`, "bad")),
  ];
}

function backlog({ name, ready, oldest_ready_seconds: age }) {
  if (ready === 0) return ["–", "–"];
  const seconds = timeToDrain(name);
  const drain = seconds == null ? "…" : seconds === Infinity ? "not shrinking" : duration(seconds);
  return [age == null ? unknown() : duration(age), drain];
}

/** Goes by powers of ten, so that rows do not trade places at each poll. */
function worstFirst(a, b) {
  const size = (count) => Math.floor(Math.log10(1 + 9 * (count ?? 0)));
  const trouble = (it) => [Boolean(it.error), it.unattended, size(it.dead), size(it.ready)];
  const [ofA, ofB] = [trouble(a), trouble(b)];
  return ofB.map((it, index) => it - ofA[index]).find(Boolean) ?? a.name.localeCompare(b.name);
}

/** A row, and the way to bring its figures up to date without disturbing its link and button. */
function row({ name, paused, pausing, unattended, error }, refresh) {
  const isHeld = paused || pausing;
  const toggle = async () => {
    const detail = "Its workers stop taking messages, which wait in the queue until it is resumed.";
    if (!isHeld && !(await confirmed(`Pause ${name}?`, detail, "Pause", ""))) return;
    await post("pause", { endpoint: name, paused: !isHeld });
    await refresh();
  };
  const counts = Object.keys(FIGURES).map((state) =>
    html(state in VIEWS ? "a" : "div", { class: "count", href: state in VIEWS && `#${VIEWS[state]}/${name}` }),
  );
  const times = [html("td"), html("td"), html("td")];
  const label = [
    name,
    isHeld && tag(pausing ? "pausing" : "paused", "warn"),
    unattended && tag("no worker", "bad"),
    error && html("small", {}, error),
  ];
  const element = html(
    "tr",
    {},
    html("th", { scope: "row" }, label),
    counts.map((count) => html("td", {}, count)),
    times,
    html("td", {}, action(isHeld ? "Resume" : "Pause", toggle, "", `pause ${name}`)),
  );
  const update = (endpoint) => {
    Object.keys(FIGURES).forEach((state, index) => {
      fill(counts[index], charted(state, (byName) => byName.get(name)?.[state], CHARTED_IN_ROWS.includes(state)));
    });
    [latency(endpoint.mean_seconds), ...backlog(endpoint)].forEach((text, index) => fill(times[index], text));
  };
  return { element, update };
}

export function overview({ root, refresh, counts }) {
  const [tiles, stored] = [html("div", { class: "tiles" }), html("p", { class: "tools stored" })];
  const [list, subscriptions] = [html("div"), html("div")];
  let [rows, search, drawnFor] = [[], "", null];

  const update = () => {
    const { endpoints } = counts();
    const shown = endpoints.filter((it) => it.name.includes(search.toLowerCase())).sort(worstFirst);
    const layout = JSON.stringify(shown, ["name", "paused", "pausing", "unattended", "error", "subscriptions"]);
    if (layout !== drawnFor) {
      rows = shown.map((endpoint) => row(endpoint, refresh));
      const none = search ? ["Nothing matches"] : ["No endpoints yet", "An endpoint appears when its worker first starts."];
      refill(list, rows.length > 0 ? table(TITLES, rows.map(({ element }) => element)) : empty(...none));
      fill(subscriptions, diagram(shown));
    }
    drawnFor = layout;
    fill(tiles, Object.entries(FIGURES).map(tile));
    fill(stored, inStore(counts()));
    shown.forEach((endpoint, index) => rows[index].update(endpoint));
  };
  const find = (text) => ((search = text), update());
  fill(
    root,
    tiles,
    stored,
    heading("Endpoints", "The worst come first. Charts cover up to an hour.", searchBox("Name", "", find)),
    list,
    heading("Subscriptions", "Each event is copied to the endpoints that it points to."),
    subscriptions,
  );
  update();
  return update;
}
