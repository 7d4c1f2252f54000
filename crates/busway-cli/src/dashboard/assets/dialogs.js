import { fill, focusOn, html } from "./dom.js";

let toastTimer;
let buttons = 0;

export function toast(text, tone = "") {
  const element = fill(document.querySelector("#toast"), text);
  Object.assign(element, { className: tone, hidden: false });
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => (element.hidden = true), tone === "bad" ? 20000 : 5000);
}

/** Resolves to the value of the button that closed the dialog, or to "". */
function ask(title, ...content) {
  return new Promise((resolve) => {
    const close = () => {
      dialog.remove();
      resolve(dialog.returnValue);
    };
    const form = html("form", { method: "dialog" }, html("h2", {}, title), content);
    const dialog = html("dialog", { close }, form);
    document.body.append(dialog);
    dialog.showModal();
  });
}

/** A question about a view does not outlast it. */
export function closeDialogs() {
  for (const dialog of document.querySelectorAll("dialog")) dialog.close("");
}

/** Resolves to the edited text, or to null. */
export async function edited(title, detail, text, verb) {
  const area = html("textarea", { rows: 14, spellcheck: "false", "aria-label": title }, text);
  const choices = [html("button", {}, "Back"), html("button", { value: "yes", class: "solid" }, verb)];
  return (await ask(title, html("p", {}, detail), area, html("footer", {}, choices))) === "yes" ? area.value : null;
}

export async function confirmed(title, detail, verb, tone = "danger") {
  const back = html("button", { autofocus: "" }, "Back");
  const go = html("button", { value: "yes", class: `solid ${tone}` }, verb);
  return (await ask(title, html("p", {}, detail), html("footer", {}, back, go))) === "yes";
}

export async function askForToken(wasWrong) {
  const rules = { type: "password", required: "", pattern: " *[!-~]+ *", "aria-label": "Token" };
  const input = html("input", rules);
  const detail = wasWrong ? "That token is wrong." : "Enter the token that it was started with.";
  const footer = html("footer", {}, html("button", { value: "yes", class: "solid" }, "Open"));
  while (!(await ask("This dashboard needs a token", html("p", {}, detail), input, footer)));
  return input.value.trim();
}

/**
 * A button that changes something. It is off while `work` runs, and reports its failure. The focus
 * then returns to the button of that `name`, which may have been drawn again.
 */
export function action(label, work, tone = "", name = `button ${++buttons}`) {
  const click = async () => {
    button.disabled = true;
    await work().catch((error) => toast(error.message, "bad"));
    button.disabled = false;
    focusOn(name);
  };
  const button = html("button", { class: `changes ${tone}`, "data-name": name, click }, label);
  return button;
}
