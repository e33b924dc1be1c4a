// One exchange with the server, which is given up when the server falls silent.

const QUIET_SECONDS = 5;
const HEALTH_SECONDS = 10;
const NO_ANSWER = "The server does not answer.";

const passingError = (message) => Object.assign(new Error(message), { isPassing: true });

async function isAlive() {
  const giveUp = new AbortController();
  const timer = setTimeout(() => giveUp.abort(), 1000 * HEALTH_SECONDS);
  try {
    return (await fetch("health/live", { signal: giveUp.signal, cache: "no-store" })).ok;
  } catch {
    return false;
  } finally {
    clearTimeout(timer);
  }
}

// Reading a large file can take minutes, so silence is borne for `patience` seconds if the server is otherwise alive.
function watchForSilence(patience, onLost) {
  let timer = null;
  const stop = () => {
    clearTimeout(timer);
    timer = null;
  };
  const wait = (silentSeconds) => {
    stop();
    const own = setTimeout(async () => {
      const isWorthWaiting = silentSeconds < patience && (await isAlive());
      if (own !== timer) return; // Something has moved meanwhile.
      if (isWorthWaiting) wait(silentSeconds + QUIET_SECONDS);
      else onLost();
    }, 1000 * QUIET_SECONDS);
    timer = own;
  };
  wait(QUIET_SECONDS);
  return { stop, restart: () => wait(QUIET_SECONDS) };
}

// This takes XMLHttpRequest, since fetch does not tell whether an upload is moving.
export function exchange(path, { method = "GET", headers = {}, body, signal, patience = 600, onProgress }) {
  return new Promise((resolve, reject) => {
    signal?.throwIfAborted();
    const request = new XMLHttpRequest();
    request.open(method, path);
    request.responseType = "blob";
    for (const [name, value] of Object.entries(headers)) request.setRequestHeader(name, value);
    const giveUp = (error) => {
      reject(error);
      request.abort();
    };
    const onAbort = () => giveUp(signal.reason);
    const watch = watchForSilence(patience, () => {
      giveUp(passingError(method === "GET" ? NO_ANSWER : `${NO_ANSWER} It may still act on this request.`));
    });
    signal?.addEventListener("abort", onAbort);
    request.upload.onprogress = ({ loaded, total }) => {
      watch.restart();
      if (total) onProgress?.(loaded / total);
    };
    request.onprogress = watch.restart;
    request.onerror = () => reject(passingError(NO_ANSWER));
    request.onload = () => resolve({ status: request.status, content: request.response });
    request.onloadend = () => {
      watch.stop();
      signal?.removeEventListener("abort", onAbort);
    };
    request.send(body);
  });
}
