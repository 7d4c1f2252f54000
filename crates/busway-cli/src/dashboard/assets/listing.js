// A list that the store holds, with search and paging.

import { get } from "./api.js";
import { empty, heading, html, searchBox, table } from "./dom.js";
import { clock } from "./format.js";

const NO_STORE = ["This bus has no store", "Name the application's with --store."];

/**
 * Makes a view. `cells` gives the cells of a row. A `live` list is read again with each poll, unless
 * the operator is working in it.
 */
export function listing({ path, query, above, title, detail, none, unavailable = NO_STORE, titles, cells, live }) {
  return ({ root, load }) => {
    let search = "";
    /** Where each page up to this one begins. */
    let pages = [null];
    const isInUse = () => document.querySelector("dialog") || root.querySelector("details[open], :focus");

    const render = async (reload, isPolled) => {
      const { rows, next, available } = await get(path, { ...query, search, after: pages.at(-1) });
      if (!available) return empty(...unavailable);
      if (isPolled && isInUse()) return null;
      const turn = (label, to) => {
        const click = () => ((pages = to), reload());
        return html("button", { click, "data-name": label }, label);
      };
      const find = (text) => (([search, pages] = [text, [null]]), reload());
      const row = (it) => html("tr", {}, cells(it, reload).map((cell) => html("td", {}, cell)));
      const nothing = next ? "Nothing matches so far" : search ? "Nothing matches" : none;
      return [
        above,
        heading(title, `${detail} Read at ${clock()}.`, searchBox("Any text", search, find), turn("Refresh", pages)),
        rows.length > 0 ? table(titles, rows.map(row)) : empty(nothing),
        html(
          "div",
          { class: "tools pages" },
          pages.length > 1 && turn("Previous", pages.slice(0, -1)),
          next && turn("Next", [...pages, next]),
        ),
      ];
    };
    const reload = () => load(render);
    reload();
    return () => live && !isInUse() && load(() => render(reload, true));
  };
}
