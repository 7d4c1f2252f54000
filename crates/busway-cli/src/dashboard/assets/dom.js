// Strings become text nodes here, and the page's policy forbids every way to parse one as markup.

function build(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") element.addEventListener(name, value);
    else if (value != null && value !== false) element.setAttribute(name, value);
  }
  return fill(element, ...children);
}

export function fill(element, ...children) {
  element.replaceChildren(...children.flat(Infinity).filter((it) => it != null && it !== false));
  return element;
}

/** Puts the focus on the control of this name, or else keeps it in the view. */
export function focusOn(name) {
  const named = [...document.querySelectorAll("[data-name]")].find((it) => it.dataset.name === name);
  (named ?? document.querySelector("main")).focus({ preventScroll: true });
}

/** Fills an element without losing the focus, if that is inside it. */
export function refill(element, ...children) {
  const focused = element.contains(document.activeElement) && document.activeElement;
  fill(element, ...children);
  if (focused) focusOn(focused.dataset.name);
}

export const html = (tag, attributes = {}, ...children) =>
  build(document.createElement(tag), attributes, children);

export const svg = (tag, attributes = {}, ...children) =>
  build(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

export const tag = (text, tone = "") => html("span", { class: `tag ${tone}` }, text);

export const code = (text) => html("code", {}, text);

/** Builds its content when it is first opened. */
export function disclosure(summary, content, isOpen) {
  const inside = html("div");
  const toggle = () => inside.hasChildNodes() || fill(inside, content());
  return html("details", { toggle, open: isOpen && "" }, html("summary", {}, summary), inside);
}

export function searchBox(label, value, search) {
  const rules = { type: "search", placeholder: label, "aria-label": label, "data-name": "search", value };
  const input = html("input", rules);
  const submit = (event) => {
    event.preventDefault();
    search(input.value.trim());
  };
  return html("form", { class: "search", role: "search", submit }, input, html("button", {}, "Search"));
}

/** Links to a view for each of some `[name, ...label]`. */
export function picker(view, choices, chosen) {
  const link = ([name, ...label]) =>
    html("a", { href: `#${view}/${name}`, "aria-current": name === chosen && "true" }, label);
  return html("div", { class: "picker" }, choices.map(link));
}

export const empty = (title, detail) =>
  html("div", { class: "card empty" }, html("strong", {}, title), detail);

export const heading = (title, detail, ...tools) =>
  html("div", { class: "heading" }, html("h2", {}, title), html("p", {}, detail), tools);

export function table(titles, ...rows) {
  const cell = (title) => html("th", { scope: "col" }, title);
  const head = html("thead", {}, html("tr", {}, titles.map(cell)));
  // A narrow screen stacks each row's cells, and names them by this.
  for (const row of rows.flat()) [...row.cells].forEach((it, index) => (it.dataset.title = titles[index]));
  return html("div", { class: "card scrolls" }, html("table", {}, head, html("tbody", {}, rows)));
}
