// Polls the counts, and shows the view that the address names.

import { get, post } from "./api.js";
import { deadLetters } from "./dead.js";
import { closeDialogs, toast } from "./dialogs.js";
import { empty, fill, html, refill } from "./dom.js";
import { number } from "./format.js";
import { conversations } from "./history.js";
import { overview } from "./overview.js";
import { jobs, keys, waiting, workers } from "./running.js";
import { remember } from "./series.js";
import { sagas, scheduled, schedules } from "./stored.js";

const POLL_MS = 2000;
const PATIENCE_SECONDS = 6;
const all = { overview, waiting, dead: deadLetters, history: conversations, jobs, workers, keys, scheduled, schedules, sagas };
const views = new Map(Object.entries(all));
const find = (selector) => document.querySelector(selector);

let counts;
/** What the view wants done when there are new counts. */
let onCounts;
/** Reads the view again, if its last reading failed. */
let recover;

function showView() {
  closeDialogs();
  const [, asked, argument] = location.hash.match(/^#?([^/]*)\/?(.*)$/s);
  const name = views.has(asked) ? asked : "overview";
  for (const link of document.querySelectorAll("nav a")) {
    link.ariaCurrent = link.hash === `#${name}` ? "page" : null;
  }
  const root = html("div", { class: `view-${name}` });
  fill(find("main"), root);
  recover = null;

  // For a view that is read on demand. `render` is given the way to read it again, and may return
  // nothing to leave the view as it is.
  let latest = 0;
  const load = async (render) => {
    const turn = ++latest;
    if (!root.hasChildNodes()) fill(root, empty("Reading…"));
    root.ariaBusy = "true";
    const again = () => load(render);
    const [content, error] = await render(again).then((it) => [it], (it) => [null, it]);
    if (turn !== latest || !root.isConnected) return;
    root.ariaBusy = null;
    recover = error && again;
    if (error) refill(root, empty("This could not be read", html("p", {}, error.message)));
    else if (content) refill(root, content);
  };
  const decoded = new URLSearchParams(`it=${argument}`).get("it");
  onCounts = views.get(name)({ root, argument: decoded, load, refresh, counts: () => counts });
}

function showPass(pass) {
  const banner = find("#pass");
  banner.hidden = !pass?.changes;
  if (banner.hidden) return;
  const source = pass.endpoint ?? "the store";
  fill(banner.querySelector("span"), `${number(pass.selected)} dead letters of ${source} done`);
  Object.assign(banner.querySelector("progress"), { max: pass.total || 1, value: pass.read });
}

function showState(word, problem) {
  fill(find("#outage"), problem).hidden = !problem;
  fill(find("#live"), word).className = word === "Live" ? "on" : "off";
  document.body.classList.toggle("stale", word !== "Live");
}

async function refresh() {
  let latest;
  try {
    latest = await get("overview", {}, PATIENCE_SECONDS);
    await remember(latest);
  } catch (error) {
    return showState("Offline", `${counts ? "These figures are out of date. " : ""}${error.message}`);
  }
  const storeError = latest.endpoints.find((it) => it.store_error)?.store_error;
  showState("Live", storeError && `The counts leave out what waits in the store: ${storeError}`);
  showPass(latest.pass);
  document.body.classList.toggle("read-only", latest.read_only);
  find("#read-only").hidden = !latest.read_only;
  const dead = latest.endpoints.reduce((sum, endpoint) => sum + endpoint.dead, latest.parked ?? 0);
  fill(find("#dead-count"), number(dead)).hidden = dead === 0;

  const isFirst = !counts;
  counts = latest;
  if (isFirst) showView();
  else if (!find("main > [aria-busy]")) (recover ?? onCounts)?.();
}

addEventListener("hashchange", () => counts && showView());
// A hidden tab does not poll.
document.addEventListener("visibilitychange", () => (document.hidden ? showState("Connecting") : refresh()));
find("#pass button").addEventListener("click", () => {
  post("stop").catch((error) => toast(error.message, "bad"));
});

for (;;) {
  if (!document.hidden || !counts) await refresh();
  await new Promise((resolve) => setTimeout(resolve, POLL_MS));
}
