// Events on the left, endpoints on the right, and a curve for each subscription.

import { empty, html, svg } from "./dom.js";

const [WIDTH, ROW, BOX_HEIGHT, BOX_WIDTH, LONGEST_LABEL] = [1000, 42, 30, 280, 32];

export function diagram(endpoints) {
  const subscribers = endpoints.filter((endpoint) => endpoint.subscriptions.length > 0);
  if (subscribers.length === 0) return empty("No endpoint subscribes to an event");
  const links = subscribers.flatMap(({ name, subscriptions }, row) =>
    subscriptions.map((event) => ({ event, endpoint: name, row })),
  );

  // An event sits level with its subscribers, which keeps crossings few.
  const linksOf = Map.groupBy(links, (link) => link.event);
  const level = (event) => linksOf.get(event).reduce((sum, it, _, all) => sum + it.row / all.length, 0);
  const columns = {
    event: [...linksOf.keys()].sort((a, b) => level(a) - level(b) || a.localeCompare(b)),
    endpoint: subscribers.map((endpoint) => endpoint.name),
  };
  const height = ROW * Math.max(columns.event.length, columns.endpoint.length);
  const middle = (side, name) => (height * (columns[side].indexOf(name) + 0.5)) / columns[side].length;

  const curves = links.map((link) => {
    const [from, to] = [middle("event", link.event), middle("endpoint", link.endpoint)];
    const [bend, end] = [WIDTH / 2, WIDTH - BOX_WIDTH];
    const d = `M${BOX_WIDTH},${from}C${bend},${from} ${bend},${to} ${end},${to}m-7,-4l7,4l-7,4`;
    return svg("path", { d });
  });
  const light = (isLit) => links.forEach((it, i) => curves[i].classList.toggle("lit", isLit(it)));

  const node = (side, x) => (name) => {
    const label = name.length > LONGEST_LABEL ? `…${name.slice(1 - LONGEST_LABEL)}` : name;
    const attributes = {
      class: side,
      transform: `translate(${x},${middle(side, name) - BOX_HEIGHT / 2})`,
      pointerenter: () => light((link) => link[side] === name),
      pointerleave: () => light(() => false),
    };
    const box = { width: BOX_WIDTH - 1, height: BOX_HEIGHT, rx: side === "event" ? 15 : 6 };
    const text = svg("text", { x: BOX_WIDTH / 2, y: BOX_HEIGHT / 2 }, label);
    return svg("g", attributes, svg("title", {}, name), svg("rect", box), text);
  };
  const nodes = [
    columns.event.map(node("event", 1)),
    columns.endpoint.map(node("endpoint", WIDTH - BOX_WIDTH)),
  ];
  const drawing = svg("svg", { viewBox: `0 0 ${WIDTH} ${height}` }, curves, nodes);
  return html("div", { class: "card scrolls diagram" }, drawing);
}
