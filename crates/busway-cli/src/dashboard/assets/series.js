// The counts of the last hour: those that the server took before this page opened, and then its own.

import { get } from "./api.js";

const KEPT_MS = 60 * 60 * 1000;
const BETWEEN_POINTS_MS = 10000;
/** How far back to look, to tell how fast a backlog shrinks. */
const TREND_MS = 30000;

/** The last point is the latest count. Those before it are spaced out. */
let points;

export async function remember({ time, endpoints }) {
  points ??= (await get("series")).map((it) => ({ time: it.time, byName: new Map(Object.entries(it.endpoints)) }));
  points = points.filter((it) => time - it.time < KEPT_MS && it.time < time);
  if (points.length > 10 && points.at(-1).time - points.at(-2).time < BETWEEN_POINTS_MS) points.pop();
  points.push({ time, byName: new Map(endpoints.map((it) => [it.name, it])) });
}

/** `[time, value]` for each point. `valueIn` is given the endpoints by name. */
export const series = (valueIn) => points.map(({ time, byName }) => [time, valueIn(byName)]);

/** The seconds until an endpoint has nothing ready: infinite if it is not shrinking, or null if that is not known yet. */
export function timeToDrain(name) {
  const known = series((byName) => byName.get(name)?.ready).filter(([, ready]) => ready != null);
  if (known.length < 2) return null;
  const [now, ready] = known.at(-1);
  const [then, earlier] = known.findLast(([time]) => now - time >= TREND_MS) ?? known[0];
  return earlier > ready ? (ready * (now - then)) / (earlier - ready) / 1000 : Infinity;
}
