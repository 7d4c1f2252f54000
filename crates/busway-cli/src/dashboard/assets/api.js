import { askForToken } from "./dialogs.js";

const TOKEN = `token ${import.meta.url}`;
let asking;

/** A read fails after `seconds`, so that a stalled connection cannot leave old figures standing. */
export function get(path, query = {}, seconds = 60) {
  const given = Object.entries(query).filter(([, value]) => value);
  return call(`${path}?${new URLSearchParams(given)}`, { method: "GET" }, seconds);
}

export const post = (path, value = {}) => call(path, { method: "POST", body: JSON.stringify(value) });

const silence = () => Promise.reject(new Error("The dashboard's server does not answer, or cannot reach the broker."));

async function call(path, request, seconds) {
  for (;;) {
    const token = sessionStorage.getItem(TOKEN);
    const headers = { "Content-Type": "application/json", "X-Busway": "1" };
    if (token) headers.Authorization = `Bearer ${token}`;
    const signal = seconds && AbortSignal.timeout(seconds * 1000);
    const address = new URL(`../api/${path}`, import.meta.url);
    const response = await fetch(address, { ...request, headers, signal }).catch(silence);
    if (response.ok) return response.json().catch(silence);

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
