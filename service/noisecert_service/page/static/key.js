// The API key: asking for it, checking it, changing it and forgetting it.

import { attempt } from "./dom.js";
import { exchange } from "./transport.js";

const UNKNOWN_KEY = "The server does not know that key.";
const dialog = document.querySelector("#key");
const input = dialog.querySelector("input");
const errors = dialog.querySelector(".error");
const opener = document.querySelector("#change-key");
let asking = null;

// A server can begin to want keys while this tab is open.
export let needsKey = "needsKey" in document.body.dataset;
export const storedKey = () => sessionStorage.getItem("apiKey");
export const authorization = (key) => (key ? { Authorization: `Bearer ${key}` } : {});

function showDialog(complaint) {
  dialog.querySelector("h2").textContent = asking ? "This server needs an API key" : "Change the API key";
  for (const part of dialog.querySelectorAll(".optional")) part.hidden = Boolean(asking);
  errors.textContent = complaint;
  input.value = "";
  input.removeAttribute("aria-invalid");
  if (!dialog.open) dialog.showModal();
}

// Waits until the user has given a key that the server accepts.
export function askForKey() {
  if (!asking) {
    const complaint = storedKey() ? "The server does not accept this tab's key any more." : "";
    sessionStorage.removeItem("apiKey");
    needsKey = true;
    opener.hidden = false;
    asking = Promise.withResolvers();
    showDialog(complaint);
  }
  return asking.promise;
}

export async function ensureKey() {
  if (needsKey && !storedKey()) await askForKey();
}

async function isAccepted(key) {
  if (!/^[ -~]+$/.test(key)) return false; // A header cannot carry anything else.
  const { status } = await exchange("jobs?limit=1", { headers: authorization(key), patience: 15 });
  if (status !== 200 && status !== 401) throw new Error(`The key could not be checked: the server answered ${status}.`);
  return status === 200;
}

async function useTypedKey() {
  const key = input.value.trim();
  if (!(await isAccepted(key))) {
    input.setAttribute("aria-invalid", "true");
    input.focus();
    input.select();
    throw new Error(key ? UNKNOWN_KEY : "Enter a key.");
  }
  if (!dialog.open) return;
  const isAnother = !asking && key !== storedKey();
  sessionStorage.setItem("apiKey", key);
  asking?.resolve();
  asking = null;
  dialog.close();
  // Each key has its own models and jobs, so nothing on the page still applies.
  if (isAnother) startAfresh();
}

function startAfresh() {
  history.replaceState(null, "", location.hash.match(/^#\/[^/?]*/)?.[0] ?? "#/");
  location.reload();
}

dialog.querySelector("form").onsubmit = (event) => {
  event.preventDefault();
  attempt(dialog.querySelector(".primary"), errors, useTypedKey);
};
dialog.querySelector(".forget").onclick = () => {
  sessionStorage.removeItem("apiKey");
  startAfresh();
};
dialog.querySelector(".close").onclick = () => dialog.close();
dialog.onclose = () => {
  if (asking && !dialog.open) dialog.showModal();
};
opener.onclick = () => showDialog("");
