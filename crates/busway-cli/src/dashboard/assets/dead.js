// Dead letters are read only when someone asks: on RabbitMQ, reading them holds them.

import { get, post } from "./api.js";
import { action, confirmed, toast } from "./dialogs.js";
import { empty, fill, heading, html, tag } from "./dom.js";
import { body, counted, figure, fromNow, number } from "./format.js";

/** Stands for the store's parked messages. No endpoint's name has a dot. */
const PARKED = ".parked";

const VERBS = {
  replay: { verb: "Replay", done: "Replayed", tone: "", effect: "Moves back to the queue" },
  purge: { verb: "Purge", done: "Purged", tone: "danger", effect: "Deletes for good" },
};

export function deadLetters({ argument, load, refresh, endpoints }) {
  const fullest = () => endpoints().toSorted((a, b) => b.dead - a.dead)[0]?.name;
  const source = argument || fullest() || PARKED;
  const endpoint = source === PARKED ? null : source;
  // Otherwise the next reading could be of another endpoint.
  history.replaceState(null, "", `#dead/${source}`);

  load(async (reload) => {
    const sample = await get(endpoint ? `dead?${new URLSearchParams({ endpoint })}` : "dead");
    const page = { endpoint, sample, isWhole: sample.total === sample.read };
    page.afterChange = () => refresh().then(reload);
    const tools = [html("button", { click: reload }, "Refresh")];
    if (sample.read > 0) tools.push(buttons(page, " all", describeAll(page), {}));
    return [
      picker(endpoints(), source, sample.total),
      heading(endpoint ?? "Parked in the store", coverage(page), tools),
      sample.read === 0 && empty("No dead letters", "Nothing here has failed for good."),
      sample.groups.map((it) => group(page, it, sample.groups.length === 1)),
    ];
  });
}

function picker(endpoints, source, total) {
  const link = (name, ...label) =>
    html("a", { href: `#dead/${name}`, "aria-current": name === source && "true" }, label);
  const links = endpoints.map(({ name, dead }) => {
    const count = name === source ? total : dead;
    return link(name, name, tag(figure(count), count ? "bad" : ""));
  });
  return html("div", { class: "picker" }, links, link(PARKED, "Parked in the store"));
}

function coverage({ sample, isWhole }) {
  if (isWhole) return sample.read > 0 && `${counted(sample.read, "dead letter")}, grouped by error.`;
  const all = sample.total == null ? "" : ` of ${number(sample.total)}`;
  const bound = `These groups cover only the oldest ${number(sample.read)}${all}.`;
  return [bound, " To search them all, run ", html("code", {}, "busway dead list"), "."];
}

function describeAll({ sample }) {
  const count = counted(sample.total ?? sample.read, "dead letter");
  return sample.total == null ? `the oldest ${count}` : count;
}

function buttons({ endpoint, sample, afterChange }, suffix, what, selection, varying = []) {
  return Object.entries(VERBS).map(([path, { verb, done, tone, effect }]) => {
    const work = async () => {
      const detail = [`${effect} ${what}.`, varying.map(aside)];
      if (!(await confirmed(`${verb} from ${endpoint ?? "the store"}?`, detail, verb, tone))) return;
      const seen = { among_first: sample.total ?? sample.read, seen_at: sample.seen_at };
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
    return `${isWhole ? "Here" : "In the sample,"} ${which} is ${listed.join(", ")}${more}.`;
  });
}

/** Builds its content when it is first opened. */
function disclosure(summary, content, isOpen) {
  const inside = html("div");
  const toggle = () => inside.hasChildNodes() || fill(inside, content());
  return html("details", { toggle, open: isOpen && "" }, html("summary", {}, summary), inside);
}

function group(page, { cause, count, gaps, letters }, isOpen) {
  const [title, varying] = [cause.parts.join("#"), describeGaps(gaps, page.isWhole)];
  const error = `“${title}”${gaps.length > 0 ? ", where # is any number or id" : ""}`;
  const which = page.isWhole ? counted(count, "dead letter") : "every dead letter, also beyond the sample,";
  const what = `${which} with the error ${error}`;
  const facts = [html("code", {}, cause.type ?? "no type"), tag(cause.reason), cause.handler && tag(cause.handler)];
  const summary = [
    html("b", {}, number(count)),
    html("div", {}, html("p", {}, title || "No error text"), facts, varying.map(aside)),
  ];
  const content = () => [
    letters.map((it, index) => letter(page, cause, it, index === 0)),
    count > letters.length && html("p", { class: "more" }, `and ${number(count - letters.length)} more`),
  ];
  const tools = html("div", { class: "tools" }, buttons(page, "", what, { cause }, varying));
  return html("section", { class: "card group" }, tools, disclosure(summary, content, isOpen));
}

function letter(page, cause, it, isOpen) {
  const summary = [html("code", {}, it.id ?? "no id"), html("span", {}, counted(it.attempts, "attempt")), fromNow(it.dead_at)];
  const header = ([name, value]) => [html("dt", {}, name), html("dd", {}, value)];
  const part = (title, content) => html("div", {}, html("h3", {}, title), content);
  const only = { cause: { ...cause, parts: [it.error] }, id: it.id, limit: 1, among_first: page.sample.read };
  const content = () => [
    part("Error", html("pre", { class: "error" }, it.error || "No error text")),
    part("Body", body(it)),
    part("Headers", html("dl", {}, Object.entries(it.headers).map(header))),
    it.id && html("div", { class: "tools" }, buttons(page, " this one", `the dead letter ${it.id}`, only)),
  ];
  return disclosure(summary, content, isOpen);
}
