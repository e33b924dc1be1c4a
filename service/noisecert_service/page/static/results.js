// What a job has found so far, for each kind of job.

import { download, needsKey } from "./api.js";
import { useModel } from "./certify.js";
import { element, notes, status, table } from "./dom.js";
import { probability, share, size } from "./numbers.js";
import { sameRequest, snippets } from "./snippets.js";

const ROWS_SHOWN = 50;
const section = (title, ...content) => element("section", {}, title && element("h2", {}, title), content);
const kindOf = (method) => ({ "monte-carlo": "sampled", "rare-event": "estimate" })[method] ?? "proof";
const methodOf = (job, { method }) => method + (job.request.norm === "2" && ["ibp", "crown"].includes(method) ? ", ℓ2 ball" : "");

function summaryTable(job) {
  const { question } = job.summary[0];
  const estimate = (entry) => entry.median_estimate !== null && `about ${entry.median_estimate.toPrecision(3)}`;
  const header = ["Method", question === "failure-probability" ? "Median Q" : "Q", question === "radius" ? "Median ε" : "ε", "Certified"];
  const rows = job.summary.map((entry) => [
    `${methodOf(job, entry)} (${kindOf(entry.method)})`,
    (question === "failure-probability" && estimate(entry)) || probability(entry.q ?? entry.median_q),
    question === "radius" ? estimate(entry) || size(entry.median_radius, entry.at_ceiling > 0) : entry.epsilon,
    `${share(entry.certified_share)} (${entry.counts.certified})`,
  ]);
  return table(header, rows);
}

function rowsTable(job) {
  const hasRival = job.request.target === "runner-up";
  const shown = job.results.slice(0, ROWS_SHOWN);
  const rows = shown.map((row) => [
    row.input,
    `${methodOf(job, row)} (${kindOf(row.method)})`,
    status(row.status),
    size(row.epsilon, row.at_ceiling, row.holds_below),
    probability(row.q),
    hasRival ? `${row.prediction} vs ${row.rival}` : row.prediction,
  ]);
  const reasons = new Set(shown.filter((row) => row.reason).map((row) => `${row.method}, ${row.status}: ${row.reason}.`));
  const meaning = hasRival ? "the runner-up catches up (other classes are NOT ruled out)" : "the class changes";
  return [
    element("small", {}, `Certified: under noise of size ε, ${meaning} with probability at most Q. Unknown means only that it was not proved.`),
    table(["Input", "Method", "Status", "ε", "Q", hasRival ? "Class vs rival" : "Class"], rows),
    job.results.length > ROWS_SHOWN && element("small", {}, `The first ${ROWS_SHOWN} rows. The CSV file has all.`),
    notes([...reasons]),
  ];
}

function certification(job, button) {
  const path = `jobs/${job.id}`;
  const name = `noisecert-${job.id}`;
  const csv = button("Download CSV", () => download(`${path}/results?format=csv`, `${name}.csv`));
  const open = () => (needsKey ? download(`${path}/report`) : window.open(`${path}/report`));
  const save = () => download(`${path}/report`, `${name}.html`);
  const asked = Object.fromEntries(Object.entries({ ...job.request, inputs: job.dataset }).filter(([, value]) => value !== null));
  return [
    job.summary &&
      section(
        null,
        element("p", { className: "finding" }, job.finding),
        summaryTable(job),
        element("p", { className: "row" }, button("Open the report", open, "primary"), button("Download the report", save), csv),
      ),
    job.results.length > 0 && section("Each input", rowsTable(job), job.ended && !job.summary && element("p", {}, csv)),
    job.ended && job.dataset && sameRequest(snippets(asked)),
  ];
}

function training(job, button) {
  const certify = () => {
    useModel(job.model);
    location.hash = "#/";
  };
  const save = () => download(`models/${job.model}/file`, job.request.name);
  const rows = job.history.map((at) => [at.epoch, share(at.clean_accuracy), share(at.certified_accuracy), at.loss.toFixed(4), size(at.epsilon)]);
  return [
    job.model && element("p", { className: "row" }, button("Certify this model", certify, "primary"), button("Download the model", save)),
    rows.length > 0 &&
      section(
        "Epochs",
        element("small", {}, "The bounded accuracy is by the training bounds. It is a guide, and no certificate."),
        table(["Epoch", "Accuracy", "Bounded accuracy", "Loss", "ε"], rows.toReversed()),
      ),
  ];
}

function linearBounds(job, button) {
  const save = () => download(`jobs/${job.id}/arrays`, "bounds.npz");
  const zeros = job.sparsity && `${share(job.sparsity.lower)} of A_L and ${share(job.sparsity.upper)} of A_U are zeros.`;
  return zeros && section(null, element("p", {}, zeros), button("Download the arrays", save));
}

export const KINDS = {
  certify: { title: "Certification", unit: "input", show: certification },
  train: { title: "Training", unit: "epoch", show: training },
  bounds: { title: "Linear bounds", unit: "input", show: linearBounds },
};
