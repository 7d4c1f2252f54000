// What waits in the store: scheduled messages, schedules and sagas.

import { get, post } from "./api.js";
import { action, confirmed, toast } from "./dialogs.js";
import { code, disclosure, fill, html, tag } from "./dom.js";
import { body, fromNow, preview, traced } from "./format.js";
import { listing } from "./listing.js";

function scheduledActions({ key, id, saga_timeout: isTimeout }, reload) {
  const act = (path, question, detail, verb, tone, done) => async () => {
    if (!(await confirmed(question, detail, verb, tone))) return;
    toast((await post(path, { key, id }).finally(reload)) ? done : `Too late: ${key} no longer waits.`);
  };
  const [runs, cancels] = isTimeout
    ? ["Its saga will time out at once.", "A saga is waiting for this timeout. Without it, that saga may never finish."]
    : [`The message under ${key} is delivered at once.`, `The message under ${key} will never be delivered.`];
  const run = act("run-now", "Run this message now?", runs, "Run it", "", `${key} is due now.`);
  const cancel = act("cancel", "Cancel this message?", cancels, "Cancel it", "danger", `Cancelled ${key}.`);
  return html("div", { class: "tools" }, action("Run now", run), action("Cancel", cancel, "danger"));
}

export const scheduled = listing({
  path: "scheduled",
  title: "Scheduled messages",
  detail: "Those that have a schedule key, soonest first.",
  none: "No message waits under a key",
  titles: ["Key", "Due", "To", "Message", ""],
  cells: (it, reload) => [
    it.saga_timeout ? tag("a saga's timeout", "warn") : code(it.key),
    fromNow(it.due),
    it.endpoint ?? "its subscribers",
    disclosure([code(it.type), " ", preview(it.body)], () => [it.id && traced(it.id), body(it)]),
    scheduledActions(it, reload),
  ],
});

function removeButton(name, reload) {
  const remove = async () => {
    if (!(await confirmed(`Remove ${name}?`, "It will send nothing more.", "Remove"))) return;
    const refusal = `${name} is gone already, or is declared in an endpoint's code.`;
    toast((await post("unschedule", { name }).finally(reload)) ? `Removed ${name}.` : refusal);
  };
  return action("Remove", remove, "danger");
}

export const schedules = listing({
  path: "schedules",
  title: "Schedules",
  detail: "Recurring messages, soonest tick first.",
  none: "There is no schedule",
  titles: ["Name", "Rule", "Next tick", "Type", ""],
  cells: (it, reload) => [
    code(it.name),
    it.rule,
    it.next_tick ? fromNow(it.next_tick) : "never",
    code(it.type),
    it.type && removeButton(it.name, reload),
  ],
});

function wholeState({ name, key }) {
  const shown = html("pre", {}, "Reading…");
  get("saga", { name, key })
    .catch((error) => error.message)
    .then((record) => fill(shown, record ?? "It has finished."));
  return shown;
}

export const sagas = listing({
  path: "sagas",
  title: "Unfinished sagas",
  detail: "Those that have waited longest come first.",
  none: "No saga is running",
  unavailable: ["This bus keeps no sagas", "They need PostgreSQL or SQLite as the store."],
  titles: ["Saga", "Key", "Last step", "State and timeouts"],
  cells: (it) => [it.name, code(it.key), fromNow(it.updated), disclosure(preview(it.record), () => wholeState(it))],
});
