// Calls to the server, with the key where it needs one.

import { element, pause } from "./dom.js";
import { askForKey, authorization, ensureKey, storedKey } from "./key.js";
import { exchange } from "./transport.js";

export { needsKey } from "./key.js";

const RETRY_SECONDS = 2;

async function refusal(status, content) {
  const problem = await new Response(content).json().catch(() => null);
  const message = problem?.detail ?? `The server answered ${status}.`;
  return Object.assign(new Error(message), { status, isPassing: [502, 503, 504].includes(status) });
}

// Gives the answer as a Blob. An error has the answer's `status`, and `isPassing` if another try may succeed.
export async function send(path, { json, ...request } = {}) {
  const asJson = json && { method: "POST", body: JSON.stringify(json) };
  const headers = { ...request.headers, ...(json && { "Content-Type": "application/json" }) };
  while (true) {
    await ensureKey();
    const key = storedKey();
    const sent = { ...request, ...asJson, headers: { ...headers, ...authorization(key) } };
    const { status, content } = await exchange(path, sent);
    if (status < 400) return content;
    if (status !== 401) throw await refusal(status, content);
    if (key === storedKey()) await askForKey();
  }
}

export async function call(path, request) {
  const text = await (await send(path, request)).text();
  return text ? JSON.parse(text) : null;
}

// Calls until the server answers, and tells `onTrouble` of each try that failed. The request must be safe to repeat.
export async function callUntilAnswered(path, request, onTrouble) {
  while (true) {
    try {
      return await call(path, { patience: 30, ...request });
    } catch (error) {
      if (!error.isPassing) throw error;
      onTrouble(error);
      await pause(RETRY_SECONDS, request.signal);
    }
  }
}

// A plain link could not carry the key, and would show a refusal as raw JSON.
export const addressOfCopy = async (path) => URL.createObjectURL(await send(path));

export async function download(path, name) {
  element("a", { href: await addressOfCopy(path), download: name }).click();
}
