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

export const html = (tag, attributes = {}, ...children) =>
  build(document.createElement(tag), attributes, children);

export const svg = (tag, attributes = {}, ...children) =>
  build(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

export const tag = (text, tone = "") => html("span", { class: `tag ${tone}` }, text);

export const empty = (title, detail) =>
  html("div", { class: "card empty" }, html("strong", {}, title), detail);

export const heading = (title, detail, ...tools) =>
  html("div", { class: "heading" }, html("h2", {}, title), html("p", {}, detail), tools);

export function table(titles, ...rows) {
  const cell = (title) => html("th", { scope: "col" }, title);
  const head = html("thead", {}, html("tr", {}, titles.map(cell)));
  return html("div", { class: "card scrolls" }, html("table", {}, head, html("tbody", {}, rows)));
}
