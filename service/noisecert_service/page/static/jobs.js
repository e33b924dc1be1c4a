// Following one job, and the list of all.

import { call } from "./api.js";
import { attempt, element, errorLine, fill, notes, pause, status, table } from "./dom.js";
import { counted, duration } from "./numbers.js";
import { worstStatus } from "./overall.js";
import { KINDS, toneOf } from "./results.js";
import { addView } from "./router.js";

const JOBS_A_PAGE = 20;
const when = (time) => new Date(time).toLocaleString([], { dateStyle: "medium", timeStyle: "short" });
const link = (href, text) => element("a", { href }, text);

// A job outlives its model, so a name may be missing.
const latestModels = () => call("models?limit=1000").then((page) => page.models, () => []);

function sizeOf({ kind, progress, subject }) {
  const held = subject?.inputs_available ?? 0;
  return counted(progress.total, KINDS[kind].unit) + (held > progress.total ? ` (the files hold ${held.toLocaleString("en")})` : "");
}

// That a job succeeded says only that it ran, so its verdict stands beside that.
function outcomeOf(job) {
  if (job.warning) return [status(job.status), ": ", element("span", { className: "unsafe" }, "the model has not learnt")];
  const counts = Object.entries(job.verdict ?? {}).filter(([, count]) => count);
  const mean = worstStatus(job.overall) && `mean rate ${worstStatus(job.overall)}`;
  const words = mean || counts.map(([name, count]) => `${count.toLocaleString("en")} ${(name === "safe" && job.event?.safe) || name}`).join(", ") || (toneOf(job) && "not safe") || (job.finding && !job.summary && "open it for its answers");
  return [status(job.status), words && [": ", element("span", { className: toneOf(job) }, words)]];
}

function timeOf(job) {
  if (job.seconds_left) return `About ${duration(job.seconds_left)} left.`;
  return job.estimated_seconds ? `It needs about ${duration(job.estimated_seconds)} of computing in all.` : "";
}

function titleOf(job, models) {
  const name = job.request.name ?? job.subject?.model_name ?? models.find((model) => model.id === job.request.model)?.name;
  return KINDS[job.kind].title + (name ? ` of ${name}` : "");
}

export async function followJob(view, id, signal) {
  const path = `jobs/${encodeURIComponent(id)}`;
  const title = element("h1", { tabIndex: -1 }, "Job");
  const state = element("p", { role: "status" });
  const errors = errorLine();
  const results = element("div");
  const time = element("span", { className: "left" });
  const about = element("details", { hidden: true });
  const button = (label, action, className = "") => {
    const node = element("button", { className, onclick: () => attempt(node, errors, action) }, label);
    return node;
  };
  const bar = element("progress", { ariaLabel: "Progress" });
  const cancel = button("Cancel", () => call(`${path}/cancel`, { method: "POST" }));
  const running = element("div", { hidden: true }, bar, element("p", { className: "row" }, cancel, time));
  fill(view, title, state, running, errors, results, about);
  const models = await latestModels();
  let job = null;
  let shown = null;
  while (!signal.aborted && !job?.ended) {
    try {
      job = await call(path, { headers: job ? { Prefer: "wait=0.5" } : {} });
    } catch (error) {
      errors.textContent = error.message + (error.isPassing ? " Trying again…" : "");
      if (!error.isPassing) return;
      await pause(2);
      shown = null;
      continue;
    }
    const { progress } = job;
    const kind = KINDS[job.kind];
    job.ended = !["queued", "running"].includes(job.status);
    running.hidden = job.ended;
    bar.value = job.fraction_done;
    time.textContent = timeOf(job);
    if (shown === `${job.status} ${progress.done}`) continue;
    shown = `${job.status} ${progress.done}`;
    fill(title, titleOf(job, models));
    fill(errors, job.error);
    // Beside "succeeded", "20 of 20 inputs" would read as if all had passed.
    const done = job.summary ? "it checked" : `${progress.done.toLocaleString("en")} of`;
    fill(state, status(job.status), `: ${done} ${sizeOf(job)}. `, element("small", { className: "time" }, when(job.created_at)));
    about.hidden = job.notes.length === 0;
    fill(about, element("summary", {}, "Notes"), notes(job.notes));
    const again = job.ended && job.status !== "succeeded" && element("p", {}, link(job.kind === "train" ? "#/train" : "#/", "Start another"));
    fill(results, again, kind.show(job, button));
  }
}

export async function listJobs(view, offset) {
  const content = element("div");
  fill(view, element("h1", { tabIndex: -1 }, "Jobs"), content);
  try {
    const [{ jobs, total }, models] = await Promise.all([call(`jobs?offset=${offset}&limit=${JOBS_A_PAGE}`), latestModels()]);
    const rows = jobs.map((job) => [
      link(`#/jobs/${job.id}`, titleOf(job, models)),
      outcomeOf(job),
      sizeOf(job),
      when(job.created_at),
    ]);
    const turns = [
      offset > 0 && link(`#/jobs?offset=${Math.max(0, offset - JOBS_A_PAGE)}`, "Newer"),
      offset + JOBS_A_PAGE < total && link(`#/jobs?offset=${offset + JOBS_A_PAGE}`, "Older"),
    ];
    const list = total ? table(["Job", "Status", "Size", "Sent"], rows) : ["There are none yet. ", link("#/", "Certify a model.")];
    fill(content, element("section", {}, list), element("p", { className: "row" }, turns));
  } catch (error) {
    fill(content, errorLine(error.message));
  }
}

const view = document.querySelector("#view");
addView("#/jobs", {
  title: "Jobs",
  node: view,
  open: ({ id, query, signal }) => (id ? followJob(view, id, signal) : listJobs(view, Number(query.get("offset")))),
});
