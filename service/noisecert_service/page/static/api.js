// Calls to the server, with the key where it needs one.

const dialog = document.querySelector("#key");
export const needsKey = "needsKey" in document.body.dataset;
const key = () => sessionStorage.getItem("apiKey");
let asking = null;

function askForKey(complaint) {
  asking ??= new Promise((resume) => {
    const input = dialog.querySelector("input");
    dialog.querySelector(".error").textContent = complaint;
    input.value = "";
    dialog.onclose = () => {
      if (!input.checkValidity()) return dialog.showModal();
      sessionStorage.setItem("apiKey", input.value.trim());
      asking = null;
      resume();
    };
    dialog.showModal();
  });
  return asking;
}

export async function ensureKey() {
  if (needsKey && !key()) await askForKey("");
}

export async function send(path, { json, headers, ...request } = {}) {
  await ensureKey();
  const sent = { ...headers, ...(key() && { Authorization: `Bearer ${key()}` }) };
  const body = json && { method: "POST", body: JSON.stringify(json) };
  if (json) sent["Content-Type"] = "application/json";
  const response = await fetch(path, { ...request, ...body, headers: sent }).catch(() => {
    throw Object.assign(new Error("The server is not answering."), { isPassing: true });
  });
  if (response.ok) return response;
  if (response.status === 401) {
    await askForKey("The server does not know that key.");
    return send(path, { json, headers, ...request });
  }
  const { detail } = await response.json().catch(() => ({ detail: `The server answered ${response.status}.` }));
  throw Object.assign(new Error(detail), { isPassing: response.status >= 502 });
}

export const call = async (path, request) => (await send(path, request)).json();

// A plain link could not carry the key.
export async function download(path, name) {
  const href = URL.createObjectURL(await (await send(path)).blob());
  Object.assign(document.createElement("a"), { href }, name ? { download: name } : { target: "_blank" }).click();
}
