import { html } from "./dom.js";

const UNITS = [["d", 86400], ["h", 3600], ["m", 60], ["s", 1]];

export const number = (count) => count.toLocaleString("en");

export const counted = (count, noun) => `${number(count)} ${noun}${count === 1 ? "" : "s"}`;

export const unknown = () =>
  html("span", { class: "unknown", title: "The broker cannot give this figure" }, "unknown");

export const figure = (count) => (count == null ? unknown() : number(count));

export function duration(seconds) {
  const index = UNITS.findIndex(([, size]) => seconds >= size);
  if (index < 0) return "<1s";
  const [[unit, size], next] = UNITS.slice(index);
  const rest = next ? Math.floor((seconds % size) / next[1]) : 0;
  return `${Math.floor(seconds / size)}${unit}${rest ? ` ${rest}${next[0]}` : ""}`;
}

export function fromNow(time) {
  if (time == null) return unknown();
  const ahead = (new Date(time) - Date.now()) / 1000;
  const text = ahead < 0 ? `${duration(-ahead)} ago` : `in ${duration(ahead)}`;
  return html("time", { datetime: time, title: time }, text);
}

export const rate = (perSecond) =>
  perSecond == null ? unknown() : perSecond.toLocaleString("en", { maximumSignificantDigits: 3 });

export function latency(seconds) {
  if (seconds == null) return "–";
  return seconds < 1 ? `${rate(seconds * 1000)} ms` : `${rate(seconds)} s`;
}

export const clock = (time = new Date()) => time.toLocaleTimeString("en-GB");

/** A message's id, which leads to its history. */
export const traced = (id) => html("a", { href: `#history/${encodeURIComponent(id)}` }, html("code", {}, id));

export const preview = (text) => html("code", {}, (text ?? "").replace(/\s+/g, " ").slice(0, 200));

export const body = (message) =>
  html("pre", {}, message.body ?? `Not UTF-8. In base64:\n${message.body_base64}`);
