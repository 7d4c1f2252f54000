// Work that is under way: tracked jobs, workers, and the messages that wait in a queue or under a key.

import { get, post } from "./api.js";
import { action, confirmed, toast } from "./dialogs.js";
import { code, disclosure, empty, fill, html, picker, tag } from "./dom.js";
import { body, fromNow, latency, number, preview, rate, traced } from "./format.js";
import { listing } from "./listing.js";

const JOB_TONES = { running: "accent", retrying: "warn", done: "good", failed: "bad" };

function cancelButton({ id, state }, reload) {
  const cancel = async () => {
    const detail = state === "running" ? "Its handler is told to stop, and may still finish." : "It will not run again.";
    if (!(await confirmed("Cancel this job?", detail, "Cancel it"))) return;
    toast((await post("cancel-job", { name: id }).finally(reload)) ? "Cancelled the job." : "Too late: it has ended.");
  };
  return action("Cancel", cancel, "danger");
}

function jobDetail({ state, progress, result, error }) {
  const shown = { done: result, running: progress }[state] ?? error;
  return shown && shown !== "null" && disclosure(preview(shown), () => html("pre", {}, shown));
}

export const jobs = listing({
  path: "jobs",
  title: "Tracked jobs",
  detail: "Search by id, type, endpoint, state or error.",
  none: "No job is tracked",
  live: true,
  titles: ["Job", "State", "Updated", "Progress, result or error", ""],
  cells: (it, reload) => [
    [html("p", {}, `${it.type} at ${it.endpoint}`), traced(it.id)],
    [
      tag(it.state === "running" && it.cancelling ? "cancelling" : it.state, JOB_TONES[it.state]),
      it.attempt > 1 && html("small", { class: "varies" }, `attempt ${it.attempt}`),
    ],
    fromNow(it.updated),
    jobDetail(it),
    ["waiting", "running", "retrying"].includes(it.state) && cancelButton(it, reload),
  ],
});

function serving({ name, types, concurrency, done_per_second: done, mean_seconds: mean }) {
  const summary = [html("b", {}, name), ` ${rate(done)} a second, ${concurrency} at once`, mean && `, ${latency(mean)} each`];
  return disclosure(summary, () => html("pre", {}, types.join("\n")));
}

export const workers = listing({
  path: "workers",
  title: "Workers",
  detail: "One that crashes is listed for up to 20 s more.",
  none: "No worker is running",
  live: true,
  titles: ["Process", "Version", "Started", "Endpoints and their types"],
  cells: (it) => [code(it.process), it.version ?? "–", fromNow(it.started), it.endpoints.map(serving)],
});

export function waiting(view) {
  const toKeys = html("a", { href: `#keys/${view.argument}` }, tag("Those that wait for a limit or their order are under Keys"));
  return listing({
    path: "waiting",
    query: { endpoint: view.argument },
    above: html("p", { class: "tools" }, toKeys),
    title: `Ready for ${view.argument}`,
    detail: "Oldest first.",
    none: "No message is ready in its queue",
    titles: ["Id", "Ready since", "Message"],
    cells: (it) => [it.id && traced(it.id), fromNow(it.due), disclosure([code(it.type), " ", preview(it.body)], () => body(it))],
  })(view);
}

function underKey(endpoint, key) {
  const shown = html("div", {}, "Reading…");
  const message = (it) => [html("p", {}, code(it.type), " ", it.id && traced(it.id)), body(it)];
  get("under-key", { endpoint, search: key })
    .then((messages) => messages.map(message), (error) => error.message)
    .then((content) => fill(shown, content));
  return shown;
}

function pauseButton(endpoint, { key, paused }, reload) {
  const toggle = async () => {
    const detail = "Its messages wait until it is resumed, and those of other keys go on.";
    if (!paused && !(await confirmed(`Pause ${key}?`, detail, "Pause", ""))) return;
    await post("pause", { endpoint, key, paused: !paused }).finally(reload);
  };
  return action(paused ? "Resume" : "Pause", toggle, "", `pause ${key}`);
}

export function keys(view) {
  const { endpoints } = view.counts();
  const endpoint = view.argument || endpoints.toSorted((a, b) => b.ready - a.ready)[0]?.name;
  if (!endpoint) return void fill(view.root, empty("No endpoints yet"));
  return listing({
    path: "keys",
    query: { endpoint },
    above: picker("keys", endpoints.map(({ name }) => [name, name]), endpoint),
    title: `Keys of ${endpoint}`,
    detail: "Those under which most messages wait for a limit or for their order.",
    none: "No message waits under a key",
    titles: ["Key", "Waiting", "Why, and the first messages", ""],
    cells: (it, reload) => [
      code(it.key),
      number(it.waiting),
      disclosure(it.reason, () => underKey(endpoint, it.key)),
      pauseButton(endpoint, it, reload),
    ],
  })(view);
}
