// Waits until a worker has read a model, and says what the wait is for.

import { call } from "../api.js";
import { pause } from "../dom.js";
import { duration } from "../numbers.js";

const QUIET_SECONDS = 2;

async function causeOfWait(signal) {
  const { workers } = await call("workers", { signal });
  if (workers.length === 0) return "No worker is running, so it waits until the server's operator starts one.";
  if (!workers.every((worker) => worker.busy)) return "A worker is about to read it.";
  const { jobs } = await call("jobs?limit=20", { signal });
  const running = jobs.filter((job) => job.status === "running");
  if (running.length === 0) return "The workers are reading it, or are busy with work that takes turns with it.";
  const left = Math.min(...running.map((job) => job.seconds_left ?? Infinity));
  const end = Number.isFinite(left) ? ` Your running job has about ${duration(left)} left.` : "";
  return `The workers are busy with jobs, which make room for it, usually within 15 seconds.${end}`;
}

export async function onceRead(model, { signal, say }) {
  const start = Date.now();
  let found = model;
  while (found.status === "checking") {
    const waited = (Date.now() - start) / 1000;
    await pause(waited < QUIET_SECONDS ? 0.1 : 1, signal);
    signal.throwIfAborted();
    try {
      found = await call(`models/${model.id}`, { signal });
      if (found.status !== "checking" || waited < QUIET_SECONDS) continue;
      const cause = await causeOfWait(signal);
      say(`${model.name} is uploaded, and waits for a worker to read it. ${cause}`, null, (Date.now() - start) / 1000);
    } catch (error) {
      if (!error.isPassing) throw error;
      say(`${model.name} is uploaded, but the server does not answer. Trying again…`);
    }
  }
  return found;
}
