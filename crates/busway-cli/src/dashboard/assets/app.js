// Polls the counts, and shows the view that the address names.

import { get, post } from "./api.js";
import { deadLetters } from "./dead.js";
import { toast } from "./dialogs.js";
import { empty, fill, html } from "./dom.js";
import { number } from "./format.js";
import { overview, remember } from "./overview.js";
import { sagas, scheduled } from "./stored.js";

const POLL_MS = 2000;
const views = new Map(Object.entries({ overview, dead: deadLetters, scheduled, sagas }));
const find = (selector) => document.querySelector(selector);

let endpoints;
let onCounts;

function showView() {
  const [asked, argument] = location.hash.slice(1).split("/");
  const name = views.has(asked) ? asked : "overview";
  for (const link of document.querySelectorAll("nav a")) {
    link.ariaCurrent = link.hash === `#${name}` ? "page" : null;
  }
  const root = html("div", { class: name });
  fill(find("main"), root);
  // For a view that is read on demand. `render` is given the way to read it again.
  const load = (render) => {
    fill(root, empty("Reading…"));
    const again = html("button", { click: () => load(render) }, "Try again");
    render(() => load(render))
      .catch((error) => [empty("This could not be read", [html("p", {}, error.message), again])])
      .then((content) => fill(root, content));
  };
  onCounts = views.get(name)({ root, argument, load, refresh, endpoints: () => endpoints });
}

function showPass(pass) {
  const banner = find("#pass");
  banner.hidden = !pass?.changes;
  if (banner.hidden) return;
  const source = pass.endpoint ?? "the store";
  fill(banner.querySelector("span"), `${number(pass.selected)} dead letters of ${source} done`);
  Object.assign(banner.querySelector("progress"), { max: pass.total || 1, value: pass.read });
}

function showOutage(error) {
  const stale = endpoints ? "These figures are out of date. " : "";
  fill(find("#outage"), error && `${stale}${error.message}`).hidden = !error;
  fill(find("#live"), error ? "Offline" : "Live").className = error ? "off" : "on";
}

async function refresh() {
  const state = await get("overview").catch(showOutage);
  if (!state) return;
  showOutage(null);
  showPass(state.pass);
  document.body.classList.toggle("read-only", state.read_only);
  const dead = state.endpoints.reduce((sum, endpoint) => sum + endpoint.dead, 0);
  fill(find("#dead-count"), number(dead)).hidden = dead === 0;

  const isFirst = !endpoints;
  endpoints = state.endpoints;
  remember(endpoints);
  if (isFirst) showView();
  else onCounts?.();
}

addEventListener("hashchange", () => endpoints && showView());
find("#pass button").addEventListener("click", () => {
  post("stop").catch((error) => toast(error.message, "bad"));
});

for (;;) {
  if (!document.hidden || !endpoints) await refresh();
  await new Promise((resolve) => setTimeout(resolve, POLL_MS));
}
