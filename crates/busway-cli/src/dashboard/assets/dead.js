// Dead letters are read only when someone asks: on RabbitMQ, reading them holds them.

import { get, post } from "./api.js";
import { action, confirmed, edited, toast } from "./dialogs.js";
import { code, disclosure, empty, fill, heading, html, picker, searchBox, tag } from "./dom.js";
import { body, clock, counted, figure, fromNow, number, preview, traced } from "./format.js";

/** Stands for the store's parked messages. No endpoint's name has a dot. */
const PARKED = ".parked";
const LETTERS_AT_FIRST = 20;

const VERBS = {
  replay: { verb: "Replay", done: "Replayed", tone: "", effect: "Moves back to the queue" },
  purge: { verb: "Purge", done: "Purged", tone: "danger", effect: "Deletes for good" },
};

export function deadLetters({ argument, load, refresh, counts }) {
  const sources = () => [...counts().endpoints, { name: PARKED, dead: counts().parked ?? 0 }];
  const source = argument || sources().toSorted((a, b) => b.dead - a.dead)[0].name;
  const endpoint = source === PARKED ? null : source;
  // Otherwise the next reading could be of another endpoint.
  history.replaceState(null, "", `#dead/${source}`);

  const [choices, news] = [html("div"), html("p", { class: "news warn", role: "status" })];
  let [search, skips, sample] = ["", [0], null];
  const render = async (reload) => {
    sample = await get("dead", { endpoint, search, skip: skips.at(-1) });
    const page = { endpoint, search, sample, skip: skips.at(-1), isWhole: !sample.more && skips.length === 1 };
    page.afterChange = () => ((skips = [0]), refresh().then(reload));
    const turn = (label, to) => html("button", { click: () => ((skips = to), reload()), "data-name": label }, label);
    const find = (text) => (([search, skips] = [text, [0]]), reload());
    const tools = [searchBox("Error, id, header or body", search, find), turn("Refresh", skips)];
    if (sample.read > 0) tools.push(buttons(page, " all", describeAll(page), {}));
    fill(news);
    drawChoices();
    return [
      choices,
      heading(endpoint ?? "Parked in the store", coverage(page), tools),
      news,
      sample.read === 0 && (search ? empty("Nothing matches") : empty("No dead letters", "Nothing here has failed for good.")),
      sample.groups.map((it) => group(page, it, sample.groups.length === 1)),
      html(
        "div",
        { class: "tools pages" },
        skips.length > 1 && turn("Previous", skips.slice(0, -1)),
        sample.more && turn("Next", [...skips, page.skip + sample.read]),
      ),
    ];
  };
  const drawChoices = () => {
    const label = ({ name, dead }) => [name, name === PARKED ? "Parked in the store" : name, tag(figure(dead), dead ? "bad" : "")];
    const worthShowing = sources().filter(({ name, dead }) => dead !== 0 || name === source);
    if (!choices.contains(document.activeElement)) fill(choices, picker("dead", worthShowing.map(label), source));
  };
  load(render);

  return () => {
    drawChoices();
    const now = sources().find(({ name }) => name === source)?.dead;
    if (!sample || now == null || now === sample.total) return void fill(news);
    if (sample.total === 0) return void load(render);
    fill(news, `This is out of date: there ${now === 1 ? "is" : "are"} now ${counted(now, "dead letter")}. Refresh to see.`);
  };
}

function coverage({ sample, skip, isWhole }) {
  if (sample.read === 0) return `Read at ${clock()}.`;
  const which = isWhole ? counted(sample.read, "dead letter") : `Letters ${number(skip + 1)} to ${number(skip + sample.read)}`;
  return `${which}, grouped by error. Read at ${clock()}.`;
}

function describeAll({ sample, search, isWhole }) {
  if (!search) return counted(sample.total, "dead letter");
  return `${isWhole ? counted(sample.read, "dead letter") : "every dead letter"} with “${search}”`;
}

function buttons({ endpoint, search, sample, afterChange }, suffix, what, selection, varying = []) {
  return Object.entries(VERBS).map(([path, { verb, done, tone, effect }]) => {
    const work = async () => {
      const detail = [`${effect} ${what}.`, varying.map(aside)];
      if (!(await confirmed(`${verb} from ${endpoint ?? "the store"}?`, detail, verb, tone))) return;
      const seen = { among_first: sample.total, seen_at: sample.seen_at, search };
      const request = { endpoint, ...seen, ...selection };
      const { selected, stopped } = await post(path, request).finally(afterChange);
      toast(`${done} ${counted(selected, "dead letter")}${stopped ? ", and stopped" : ""}.`);
    };
    return action(verb + suffix, work, tone);
  });
}

const aside = (text) => html("small", { class: "varies" }, text);

/** Says what stands for each # of a group's title, among the letters that were read. */
function describeGaps(gaps, isWhole) {
  return gaps.map(({ words, commonest }, index) => {
    const which = gaps.length > 1 ? `# number ${index + 1}` : "#";
    const listed = commonest.map(([word, count]) => (count > 1 ? `${word} (${number(count)} times)` : word));
    const more = words > listed.length ? `, and ${counted(words - listed.length, "other")}` : "";
    return `${isWhole ? "Here" : "On this page,"} ${which} is ${listed.join(", ")}${more}.`;
  });
}

function group(page, { cause, count, gaps, letters }, isOpen) {
  const [title, varying] = [cause.parts.join("#"), describeGaps(gaps, page.isWhole)];
  const error = `“${title}”${gaps.length > 0 ? ", where # is any number, id or address" : ""}`;
  const which = page.isWhole ? counted(count, "dead letter") : "every dead letter, on every page,";
  const what = `${which} with the error ${error}`;
  const facts = [code(cause.type ?? "no type"), tag(cause.reason), cause.handler && tag(cause.handler)];
  const summary = [
    html("b", {}, number(count)),
    html("div", {}, html("p", {}, title || "No error text"), facts, varying.map(aside)),
  ];
  const from = (start) => {
    const end = start + (start === 0 ? LETTERS_AT_FIRST : 5 * LETTERS_AT_FIRST);
    const click = () => more.replaceWith(...from(end).flat().filter(Boolean));
    const more = html("p", { class: "more" }, html("button", { click }, `Show more of the other ${number(count - end)}`));
    return [letters.slice(start, end).map((it, index) => letter(page, cause, it, start + index === 0)), end < count && more];
  };
  const tools = html("div", { class: "tools" }, buttons(page, "", what, { cause }, varying));
  return html("section", { class: "card group" }, tools, disclosure(summary, () => from(0), isOpen));
}

function letter(page, cause, it, isOpen) {
  const summary = [preview(it.body ?? it.id), html("span", {}, counted(it.attempts, "attempt")), fromNow(it.dead_at)];
  const header = ([name, value]) => [html("dt", {}, name), html("dd", {}, value)];
  const part = (title, content) => html("div", {}, html("h3", {}, title), content);
  const only = { cause: { ...cause, parts: [it.error] }, id: it.id, limit: 1 };
  const content = () => [
    part("Error", html("pre", { class: "error" }, it.error || "No error text")),
    part("Body", body(it)),
    part("Headers", html("dl", {}, Object.entries(it.headers).map(header))),
    it.id && html("div", { class: "tools" }, buttons(page, " this one", `the dead letter ${it.id}`, only), editButton(page, it), traced(it.id)),
  ];
  return disclosure(summary, content, isOpen);
}

function editButton({ endpoint, afterChange }, { id, handler, body: original }) {
  const edit = async () => {
    const detail = "It is replayed with this body, and keeps its id and headers.";
    const body = await edited("Edit and replay", detail, original ?? "", "Replay");
    if (body == null) return;
    const wasThere = await post("edit", { endpoint, id, handler, body });
    toast(wasThere ? "Replayed it with its new body." : "Too late: it is no longer a dead letter.");
    await afterChange();
  };
  return action("Edit and replay", edit);
}
