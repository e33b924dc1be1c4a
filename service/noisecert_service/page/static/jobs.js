// The list of jobs, which keeps itself current.

import { hasEnded } from "./answers.js";
import { callUntilAnswered } from "./api.js";
import { confirmingButton, element, errorLine, fill, link, section, small, table, tableRow } from "./dom.js";
import { pause, untilVisible, update, when } from "./dom.js";
import { followJob, REMOVAL_QUESTION, removeJob } from "./job.js";
import { questionOf, resultOf, runAgainLink, sizeOf, sourceOf, titleOf } from "./job-words.js";
import { addView } from "./router.js";

const JOBS_A_PAGE = 20;
const SECONDS_WHILE_BUSY = 1;
const SECONDS_WHILE_IDLE = 4;
const HEADER = ["Job", "Question", "Result", ""];

class JobList {
  #title = element("h1", { tabIndex: -1 }, "Jobs");
  #outage = errorLine();
  #errors = errorLine();
  #table = Object.assign(table(HEADER, []), { hidden: true });
  #empty = element("p", {}, "Loading…");
  #turns = element("p", { className: "row" });
  #rows = new Map();
  #removed = new Set();

  constructor(view, offset, signal) {
    Object.assign(this, { offset, signal });
    this.#table.classList.add("jobs");
    const troubles = element("div", { className: "troubles" }, this.#outage, this.#errors);
    fill(view, this.#title, troubles, section(null, this.#table, this.#empty), this.#turns);
  }

  async follow() {
    const path = `jobs?offset=${this.offset}&limit=${JOBS_A_PAGE}`;
    const complain = (error) => update(this.#outage, `${error.message} This list may be out of date. Trying again…`);
    try {
      while (true) {
        const page = await callUntilAnswered(path, { signal: this.signal }, complain);
        fill(this.#outage);
        this.#show(page);
        await pause(page.jobs.every(hasEnded) ? SECONDS_WHILE_IDLE : SECONDS_WHILE_BUSY, this.signal);
        await untilVisible();
      }
    } catch (error) {
      fill(this.#outage, error.message);
    }
  }

  // A row is never made twice or moved, since it may hold the focus or a question.
  #show(page) {
    const jobs = page.jobs.filter((job) => !this.#removed.has(job.id)); // An answer can be older than a removal.
    for (const id of this.#rows.keys()) if (!jobs.some((job) => job.id === id)) this.#dropRow(id);
    const body = this.#table.querySelector("tbody");
    for (const [place, job] of jobs.entries()) {
      if (!this.#rows.has(job.id)) {
        this.#rows.set(job.id, body.insertBefore(this.#rowOf(job), body.rows[place] ?? null));
      }
      const [, question, result] = this.#rows.get(job.id).cells;
      update(question, questionOf(job));
      update(result, resultOf(job));
    }
    this.#table.hidden = jobs.length === 0;
    this.#empty.hidden = jobs.length > 0;
    update(this.#empty, page.total ? "There are no older jobs." : ["There are none. ", link("#/", "Certify a model.")]);
    update(
      this.#turns,
      this.offset > 0 && link(`#/jobs?offset=${Math.max(0, this.offset - JOBS_A_PAGE)}`, "Newer"),
      this.offset + JOBS_A_PAGE < page.total && link(`#/jobs?offset=${this.offset + JOBS_A_PAGE}`, "Older"),
    );
  }

  #rowOf(job) {
    const remove = async () => {
      await removeJob(job.id);
      this.#removed.add(job.id);
      this.#dropRow(job.id);
    };
    const details = [small(sizeOf(job), sourceOf(job)), small(when(job.created_at))];
    const name = [link(`#/jobs/${job.id}`, titleOf(job)), details];
    const actions = [runAgainLink(job), confirmingButton("Remove", REMOVAL_QUESTION, this.#errors, remove)];
    return tableRow(HEADER, [name, null, null, element("div", { className: "row" }, actions)]);
  }

  #dropRow(id) {
    const row = this.#rows.get(id);
    if (row?.contains(document.activeElement)) {
      const neighbour = row.nextElementSibling ?? row.previousElementSibling;
      (neighbour?.querySelector("a") ?? this.#title).focus();
    }
    row?.remove();
    this.#rows.delete(id);
  }
}

const view = document.querySelector("#view");

function open({ id, query, signal }) {
  if (id) followJob(view, id, signal);
  else new JobList(view, Math.max(0, parseInt(query.get("offset")) || 0), signal).follow();
}

addView("#/jobs", { title: "Jobs", node: view, open });
