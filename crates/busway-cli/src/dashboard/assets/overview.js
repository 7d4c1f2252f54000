import { post } from "./api.js";
import { sparkline } from "./chart.js";
import { diagram } from "./diagram.js";
import { action, confirmed } from "./dialogs.js";
import { empty, fill, heading, html, table, tag } from "./dom.js";
import { duration, figure, unknown } from "./format.js";

const HISTORY_MS = 5 * 60 * 1000;
const STATES = { ready: "Ready", in_flight: "In flight", delayed: "Delayed", dead: "Dead" };

let history = [];

export function remember(endpoints) {
  const now = performance.now();
  history = history.filter(({ time }) => now - time < HISTORY_MS);
  history.push({ time: now, byName: new Map(endpoints.map((it) => [it.name, it])) });
}

/** Unknown if any part of it is. */
function total(byName, state) {
  const counts = [...byName.values()].map((endpoint) => endpoint[state]);
  return counts.includes(null) ? null : counts.reduce((sum, count) => sum + count, 0);
}

function charted(state, valueIn) {
  const points = history.map(({ time, byName }) => [time, valueIn(byName)]);
  const [, latest] = points.at(-1);
  return [html("b", { class: latest ? state : "none" }, figure(latest)), sparkline(points, state)];
}

function tile([state, title]) {
  const chart = charted(state, (byName) => total(byName, state));
  return html("div", { class: "card tile" }, html("span", {}, title), chart);
}

function oldest({ ready, oldest_ready_seconds: age }) {
  if (ready === 0) return html("span", { class: "none" }, "–");
  return age == null ? unknown() : duration(age);
}

/** A row, and the way to bring its figures up to date without disturbing its link and button. */
function row({ name, paused, pausing, error }, refresh) {
  const isHeld = paused || pausing;
  const toggle = async () => {
    const detail = "Its workers stop taking messages, which wait in the queue until it is resumed.";
    if (!isHeld && !(await confirmed(`Pause ${name}?`, detail, "Pause", ""))) return;
    await post("pause", { endpoint: name, paused: !isHeld });
    await refresh();
  };
  const counts = Object.keys(STATES).map((state) =>
    state === "dead" ? html("a", { class: "count", href: `#dead/${name}` }) : html("div", { class: "count" }),
  );
  const age = html("td");
  const label = [name, isHeld && tag(pausing ? "pausing" : "paused", "warn"), error && html("small", {}, error)];
  const element = html(
    "tr",
    {},
    html("th", { scope: "row" }, label),
    counts.map((count) => html("td", {}, count)),
    age,
    html("td", {}, action(isHeld ? "Resume" : "Pause", toggle)),
  );
  const update = (endpoint) => {
    Object.keys(STATES).forEach((state, index) => {
      fill(counts[index], charted(state, (byName) => byName.get(name)?.[state]));
    });
    fill(age, oldest(endpoint));
  };
  return { element, update };
}

export function overview({ root, refresh, endpoints }) {
  const tiles = html("div", { class: "tiles" });
  let rows = [];
  let drawnFor;

  const draw = () => {
    rows = endpoints().map((endpoint) => row(endpoint, refresh));
    if (rows.length === 0) {
      return fill(root, empty("No endpoints yet", "An endpoint appears when its worker first starts."));
    }
    const titles = ["Endpoint", ...Object.values(STATES), "Oldest ready", ""];
    fill(
      root,
      tiles,
      heading("Endpoints", "Charts cover up to five minutes, while this page is open."),
      table(titles, rows.map(({ element }) => element)),
      heading("Subscriptions", "Each event is copied to the endpoints that it points to."),
      diagram(endpoints()),
    );
  };
  const update = () => {
    const layout = JSON.stringify(endpoints(), ["name", "paused", "pausing", "error", "subscriptions"]);
    if (layout !== drawnFor) draw();
    drawnFor = layout;
    fill(tiles, Object.entries(STATES).map(tile));
    endpoints().forEach((endpoint, index) => rows[index].update(endpoint));
  };
  update();
  return update;
}
