// One job, which is followed for as long as it is open.

import { hasEnded } from "./answers.js";
import { callUntilAnswered, download, send } from "./api.js";
import { actionButton, confirmingButton, element, errorLine, fill, link, notes, section } from "./dom.js";
import { pause, status, untilVisible, update, when } from "./dom.js";
import { trainingResults } from "./epochs.js";
import { progressOf, questionOf, runAgainLink, sizeOf, sourceOf, titleOf } from "./job-words.js";
import { duration, share } from "./numbers.js";
import { certificationResults } from "./results.js";
import { setTitle } from "./router.js";

const SECONDS_BETWEEN_CHECKS = 5;
const NOT_CANCELLED =
  "The job is not cancelled yet, since the server does not answer. The page keeps trying while this tab is open.";
export const REMOVAL_QUESTION = "Remove it, with its results?";
const RESULTS = { certify: certificationResults, train: trainingResults, bounds: boundsResults };

function boundsResults({ id, sparsity }, { button }) {
  if (!sparsity) return null;
  const zeros = element("p", {}, `${share(sparsity.lower)} of A_L and ${share(sparsity.upper)} of A_U are zeros.`);
  return section(null, zeros, button("Download the arrays", () => download(`jobs/${id}/arrays`, "bounds.npz")));
}

function paceOf(job) {
  const done = job.status === "queued" ? "It waits for a worker." : `${progressOf(job)}.`;
  if (job.seconds_left) return `${done} About ${duration(job.seconds_left)} left.`;
  return job.estimated_seconds ? `${done} It needs about ${duration(job.estimated_seconds)} of computing.` : done;
}

function stateOf(job) {
  const inputs = sizeOf(job) + sourceOf(job);
  const sent = element("small", { className: "time" }, when(job.created_at));
  if (!hasEnded(job)) return [status(job.status), `: ${inputs}. `, sent];
  // Both "succeeded" and "20 of 20 inputs" would read as if all had passed.
  const done = job.summary ? "it checked" : `${job.progress.done.toLocaleString("en")} of`;
  return [job.status === "succeeded" ? "finished" : status(job.status), `: ${done} ${inputs}. `, sent];
}

// A job that someone else has removed already is as good as removed.
export async function removeJob(id) {
  await send(`jobs/${id}`, { method: "DELETE", patience: 30 }).catch((error) => {
    if (error.status !== 404) throw error;
  });
}

class JobView {
  #title = element("h1", { tabIndex: -1 }, "Job");
  #question = element("p", { className: "question" });
  #state = element("span", { role: "status" });
  #actions = element("span", { className: "row" });
  #bar = element("progress", { ariaLabel: "Progress" });
  #pace = element("span", { className: "left" });
  #running = element("div", { hidden: true });
  #outage = errorLine();
  #errors = errorLine();
  #results = element("div");
  #notes = element("div");
  #about = element("details", { hidden: true }, element("summary", {}, "Notes"), this.#notes);
  #shown = null;

  constructor(view, id, signal) {
    Object.assign(this, { view, signal, path: `jobs/${encodeURIComponent(id)}` });
    const cancel = actionButton("Cancel", this.#errors, () => this.#cancel());
    fill(this.#running, this.#bar, element("p", { className: "row" }, cancel, this.#pace));
    const standing = element("p", { className: "row spread" }, this.#state, this.#actions);
    const troubles = element("div", { className: "troubles" }, this.#outage, this.#errors);
    fill(view, this.#title, this.#question, standing, this.#running, troubles, this.#results, this.#about);
  }

  // A job that has ended is still looked up now and then, since it can be deleted elsewhere.
  async follow() {
    const complain = (error) => update(this.#outage, `${error.message} Trying again…`);
    try {
      while (true) {
        const headers = this.#shown ? { Prefer: "wait=0.5" } : {};
        const job = await callUntilAnswered(this.path, { headers, signal: this.signal }, complain);
        this.signal.throwIfAborted();
        fill(this.#outage);
        this.#show(job);
        if (hasEnded(job)) await pause(SECONDS_BETWEEN_CHECKS, this.signal).then(untilVisible);
      }
    } catch (error) {
      if (this.signal.aborted) return;
      if (error.status === 404) this.#showGone();
      else fill(this.#outage, error.message);
    }
  }

  // This has no signal, so it goes on after the view is left.
  async #cancel() {
    await callUntilAnswered(`${this.path}/cancel`, { method: "POST" }, () => update(this.#errors, NOT_CANCELLED));
    fill(this.#errors);
  }

  async #remove(job) {
    await removeJob(job.id);
    if (!this.signal.aborted) location.replace("#/jobs");
  }

  #show(job) {
    this.#bar.value = job.fraction_done;
    update(this.#pace, paceOf(job));
    if (this.#shown?.status === job.status && this.#shown.progress.done === job.progress.done) return;
    const hadFocus = this.view.contains(document.activeElement);
    if (!this.#shown || hasEnded(job)) this.#showHeading(job);
    this.#shown = job;
    this.#running.hidden = hasEnded(job);
    update(this.#state, stateOf(job));
    this.#about.hidden = job.notes.length === 0;
    update(this.#notes, notes(job.notes));
    const button = (label, action, className) => actionButton(label, this.#errors, action, className);
    fill(this.#results, job.error && errorLine(job.error), RESULTS[job.kind](job, { button, signal: this.signal }));
    const focused = document.activeElement;
    if (hadFocus && (focused === document.body || focused.closest("[hidden]"))) this.#focusTitle();
  }

  #showHeading(job) {
    setTitle(titleOf(job));
    update(this.#title, titleOf(job));
    update(this.#question, questionOf(job));
    if (!this.#shown) fill(this.#actions, runAgainLink(job));
    // Beside Cancel, a second way to stop the job would only confuse.
    if (hasEnded(job)) {
      this.#actions.append(confirmingButton("Remove", REMOVAL_QUESTION, this.#errors, () => this.#remove(job)));
    }
  }

  #showGone() {
    const words = this.#shown
      ? "This job has been deleted, with its results."
      : "There is no such job. It may have been deleted, or belong to another API key.";
    fill(this.view, this.#title, errorLine(words), element("p", {}, link("#/jobs", "See all jobs")));
    this.#focusTitle();
  }

  #focusTitle() {
    this.#title.focus({ preventScroll: true });
  }
}

export function followJob(view, id, signal) {
  setTitle("Job");
  new JobView(view, id, signal).follow();
}
