// What the store holds: scheduled messages and sagas.

import { get, post } from "./api.js";
import { action, confirmed, toast } from "./dialogs.js";
import { empty, heading, html, table } from "./dom.js";
import { body, fromNow } from "./format.js";

const folded = (label, content) => html("details", {}, html("summary", {}, label), content);

const code = (text) => html("code", {}, text);

function listing({ path, title, detail, none, unavailable, titles, cells }) {
  return ({ load }) =>
    load(async (reload) => {
      const { rows, more, available } = await get(path);
      if (!available) return empty(...unavailable);
      const row = (it) => html("tr", {}, cells(it, reload).map((cell) => html("td", {}, cell)));
      const bound = more ? ` Only the first ${rows.length} are shown.` : "";
      return [
        heading(title, detail + bound, html("button", { click: reload }, "Refresh")),
        rows.length > 0 ? table(titles, rows.map(row)) : empty(none),
      ];
    });
}

function cancelButton(key, reload) {
  const cancel = async () => {
    const detail = `The message under ${key} will never be delivered.`;
    if (!(await confirmed("Cancel this message?", detail, "Cancel it"))) return;
    toast((await post("cancel", { key })) ? `Cancelled ${key}.` : `Too late: ${key} no longer waits.`);
    reload();
  };
  return action("Cancel", cancel, "danger");
}

export const scheduled = listing({
  path: "scheduled",
  title: "Scheduled messages",
  detail: "Those that have a schedule key, soonest first.",
  none: "No message waits under a key",
  unavailable: ["This bus has no store", "Scheduled messages wait in Redis, PostgreSQL or SQLite."],
  titles: ["Key", "Due", "To", "Message", ""],
  cells: (it, reload) => [
    code(it.key),
    fromNow(it.due),
    it.endpoint ?? "its subscribers",
    folded(code(it.type), body(it)),
    cancelButton(it.key, reload),
  ],
});

export const sagas = listing({
  path: "sagas",
  title: "Unfinished sagas",
  detail: "Those that have waited longest come first.",
  none: "No saga is running",
  unavailable: ["This bus keeps no sagas", "They need PostgreSQL or SQLite as the store."],
  titles: ["Saga", "Key", "Last step", "State and timeouts"],
  cells: (it) => [
    it.name,
    code(it.key),
    fromNow(it.updated),
    folded(code(it.record.replace(/\s+/g, " ").slice(0, 200)), html("pre", {}, it.record)),
  ],
});
