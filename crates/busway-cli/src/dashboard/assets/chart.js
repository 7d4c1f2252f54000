import { svg } from "./dom.js";

/** A small area chart of `[time, value]` points, from zero up to their peak. */
export function sparkline(history, tone) {
  const points = history.filter(([, value]) => value != null);
  const box = { viewBox: "0 0 100 30", preserveAspectRatio: "none", "aria-hidden": "true" };
  const peak = Math.max(0, ...points.map(([, value]) => value));
  const chart = svg("svg", { class: `spark ${peak ? tone : "flat"}`, ...box });
  if (points.length === 0) return chart;

  if (points.length === 1) points.unshift([points[0][0] - 1, points[0][1]]);
  const [start, end] = [points[0][0], points.at(-1)[0]];
  const place = ([time, value]) =>
    `${(100 * (time - start)) / (end - start || 1)},${29 - (27 * value) / (peak || 1)}`;
  const line = `M${points.map(place).join("L")}`;
  chart.append(svg("path", { class: "area", d: `${line}V30H0Z` }), svg("path", { d: line }));
  return chart;
}
