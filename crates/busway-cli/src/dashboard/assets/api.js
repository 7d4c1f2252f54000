import { askForToken } from "./dialogs.js";

const TOKEN = `token ${import.meta.url}`;
let asking;

export const get = (path) => call(path, { method: "GET" });

export const post = (path, value = {}) => call(path, { method: "POST", body: JSON.stringify(value) });

async function call(path, request) {
  for (;;) {
    const token = sessionStorage.getItem(TOKEN);
    const headers = { "Content-Type": "application/json", "X-Busway": "1" };
    if (token) headers.Authorization = `Bearer ${token}`;
    const response = await fetch(new URL(`../api/${path}`, import.meta.url), { ...request, headers })
      .catch(() => Promise.reject(new Error("The dashboard's server does not answer.")));
    if (response.ok) return response.json();

    const wantsToken = response.headers.get("WWW-Authenticate") === "Bearer";
    if (!wantsToken) throw new Error((await response.text()) || response.statusText);
    if (token !== sessionStorage.getItem(TOKEN)) continue;
    asking ??= askForToken(token != null).then((given) => {
      sessionStorage.setItem(TOKEN, given);
      asking = null;
    });
    await asking;
  }
}
