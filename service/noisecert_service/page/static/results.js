// What a job has found so far, for each kind of job.

import { download, needsKey } from "./api.js";
import { useModel } from "./certify.js";
import { element, notes, status, table } from "./dom.js";
import { counted, probability, share, size } from "./numbers.js";
import { overallTable, worstStatus } from "./overall.js";
import { rankingSections } from "./rankings.js";
import { sameRequest, snippets } from "./snippets.js";

const ROWS_SHOWN = 50;
const section = (title, ...content) => element("section", {}, title && element("h2", {}, title), content);
const KINDS_OF_ANSWER = { "worst-case": "proof", deterministic: "proof", statistical: "sampled", estimate: "estimate" };
const kindOf = (guarantee) => KINDS_OF_ANSWER[guarantee] ?? "unknown grounds";
const isBest = ({ method }) => method === "best";
const ballOf = (norm) => (norm === "2" ? ", ℓ2 ball" : "");
const isAboutRates = ({ request }) => request.epsilon !== null && request.q === null;
const inputOf = ({ input, name }) => (name ? [input, " ", element("span", { className: "name" }, `(${name})`)] : input);
function classOf(job, number) {
  const name = job.subject?.class_names?.[number];
  return name ? `${number} (${name})` : (job.subject?.outputs.labels?.[number] ?? number);
}
const VALUES_SHOWN = 5;
const valuesOf = (values) => values.slice(0, VALUES_SHOWN).map((value) => Number(value.toPrecision(6))).join(", ") + (values.length > VALUES_SHOWN ? ", …" : "");
const inputsOf = ({ counts }) => Object.values(counts).reduce((sum, count) => sum + count);
const estimate = (entry) => entry.median_estimate !== null && `${entry.at_ceiling ? "at least " : ""}about ${entry.median_estimate.toPrecision(3)}`;
const observed = (row) => (row.failures === null || row.epsilon === null ? null : row.failures / row.samples);
const tableOf = (lines) => table(Object.keys(lines[0]), lines.map(Object.values));
const warnings = (lines) => lines.length > 0 && element("ul", { className: "warnings" }, lines.map((line) => element("li", {}, element("b", {}, "Warning: "), line)));

// Nothing here is green, since a verdict is only about these inputs and this noise.
export const toneOf = ({ verdict, summary, overall }) => {
  if (verdict?.unsafe || summary?.some((entry) => entry.counts.refuted > ((verdict && entry.counterexamples) || 0) || entry.already_failing) || worstStatus(overall) === "refuted") return "unsafe";
  return verdict?.undecided || worstStatus(overall) === "unknown" ? "undecided" : "";
};

// Any bound below 1 makes such a row certified, so their share is never shown.
function rates(entry) {
  const worst = entry.weakest;
  return {
    ε: entry.epsilon,
    "Median observed": probability(entry.median_rate),
    "Median bound": estimate(entry) || probability(entry.counts.certified ? (entry.q ?? entry.median_q) : null),
    "Worst input": worst ? inputOf(worst) : "–",
    "Its observed": probability(worst?.observed_rate ?? null),
    "Its bound": probability(worst && (worst.q ?? 1)),
    "With a bound": `${entry.counts.certified} of ${inputsOf(entry)}`,
  };
}

function shares(entry) {
  const rest = Object.entries(entry.counts).filter(([name, count]) => count && name !== "certified");
  return {
    Q: probability(entry.q),
    ...(entry.question === "radius" ? { "Median ε": estimate(entry) || size(entry.median_radius, entry.at_ceiling > 0) } : { ε: entry.epsilon }),
    Certified: `${share(entry.certified_share)} (${entry.counts.certified})`,
    "The rest": rest.map(([name, count], at) => [at > 0 && ", ", `${count} `, status(name)]),
  };
}

// The rows of best differ in their guarantee, so its certificates are counted by kind.
function summaryMethod(job, entry) {
  if (!isBest(entry)) return `${entry.method}${ballOf(entry.is_ball && job.request.norm)} (${kindOf(entry.guarantee)})`;
  const counts = {};
  for (const [guarantee, count] of Object.entries(entry.guarantees)) counts[kindOf(guarantee)] = (counts[kindOf(guarantee)] ?? 0) + count;
  const kinds = Object.keys(counts).sort().map((kind) => `${counts[kind]} ${kind === "proof" ? "proved" : kind}`);
  return entry.method + (kinds.length ? ` (${kinds.join(", ")})` : "");
}

function rowMethod(row) {
  if (isBest(row) && !row.via) return row.method; // No method ran, so nothing is guaranteed.
  return `${row.method}${row.via ? ` via ${row.via}` : ""}${ballOf(row.norm)} (${kindOf(row.guarantee)})`;
}

function rowStatus(job, row) {
  if (row.status !== "certified") return status(row.status);
  // A certificate has a reason only if time was short.
  return [status(isAboutRates(job) && row.q ? "bounded" : row.status), row.reason && [" ", element("small", {}, "(short of time)")]];
}

// What the model answers without noise, in the terms that the question is about.
function cleanAnswer(job, row) {
  if (row.value) return { [row.value.length > 1 ? "Values" : "Value"]: valuesOf(row.value) };
  const prediction = classOf(job, row.prediction);
  if (row.rival !== null) return { "Class vs rival": `${prediction} vs ${classOf(job, row.rival)}` };
  return { ...(row.property && row.label !== null && { Label: classOf(job, row.label) }), Class: prediction };
}

function summaryTable(job) {
  const figures = isAboutRates(job) ? rates : shares;
  return tableOf(job.summary.map((entry) => ({ Method: summaryMethod(job, entry), ...figures(entry) })));
}

function rowsTable(job) {
  // A breakdown's rows for one feature are left to its ranking, so that none is taken for the whole noise's.
  const shown = job.results.filter((row) => !row.feature).slice(0, ROWS_SHOWN);
  const hasRates = job.request.epsilon !== null && shown.some((row) => observed(row) !== null);
  const someFail = shown.some((row) => row.already_fails);
  const lines = shown.map((row) => ({
    Input: inputOf(row),
    Method: rowMethod(row),
    Status: rowStatus(job, row),
    ε: size(row.epsilon, row.at_ceiling, row.holds_below),
    Q: probability(row.q),
    ...(hasRates && { Observed: probability(observed(row)) }),
    ...cleanAnswer(job, row),
    ...(someFail && { "No noise": row.already_fails ? element("span", { className: "unsafe" }, "fails") : "holds" }),
  }));
  const hasSampled = job.results.some((row) => row.method === "monte-carlo");
  const advice = (reason) => (hasSampled ? reason.replace(/, ([^,;]*), or monte-carlo$/, " or $1").replace(/(; (try|use)|,? or) monte-carlo$/, "") : reason);
  const reasons = new Set(shown.filter((row) => row.reason).map((row) => `${row.method}, ${row.status}: ${advice(row.reason)}.`));
  const { noise } = shown[0];
  const broken = shown.find((row) => row.counterexample);
  const tooOften = shown.filter((row) => row.status === "refuted" && !row.counterexample);
  const refutedBy = [...new Set(tooOften.map((row) => (row.guarantee === "statistical" ? "sampling" : "a proof")))].sort();
  const legend = [
    noise && `The answers are about ${noise}`,
    `${isAboutRates(job) ? "Bounded" : "Certified"}: under ${noise ? "this noise" : "noise of size ε"}, ${job.event?.happens ?? "the input fails"} with probability at most Q.`,
    ...(job.event?.limits ?? []),
    shown.some((row) => row.guarantee === "statistical" && row.confidence) &&
      `A sampled row holds with confidence ${job.request.confidence}, at its own ε only.`,
    isAboutRates(job) && "A bound may be large, and makes an input safe only if it is small enough for you.",
    shown.some((row) => row.norm === "2") && "An ℓ2 ball covers every disturbance of length ε, and says nothing of that noise.",
    refutedBy.length > 0 && `Refuted: ${refutedBy.join(" or ")} shows a probability above Q.`,
    shown.some((row) => (row.via ?? row.method) === "branch" && row.status === "certified" && !row.holds_below) && "A proof by branch may hold at its own ε only.",
    broken && `Refuted by ${broken.method}: the model's own runtime confirms a counterexample, which the report shows. That says nothing of how often random noise fails.`,
    job.event?.misclassified && shown.some((row) => row.status === "misclassified") && `Misclassified: ${job.event.misclassified}.`,
    shown.some((row) => row.status === "unknown") && "Unknown: this method could not tell.",
    shown.some((row) => row.at_ceiling) && `A size with "at least" reached the ceiling of the search, max_epsilon, which you can raise under Methods.`,
  ];
  return [
    element("small", {}, legend.filter(Boolean).join(" ")),
    tableOf(lines),
    job.results.length > shown.length && element("small", {}, `The first ${counted(shown.length, "row")}. The CSV file has all${job.request.breakdown ? ", and also the breakdown's" : ""}.`),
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
  const warned = warnings(job.subject?.warnings ?? []);
  return [
    !job.summary && warned,
    job.summary &&
      section(
        null,
        job.finding && element("p", { className: `finding ${toneOf(job)}` }, job.finding),
        warned,
        job.overall ? overallTable(job) : summaryTable(job),
        isAboutRates(job) && !job.overall && element("small", {}, "A proof's median and worst input leave out the inputs that it could not bound."),
        element("p", { className: "row" }, button("Open the report", open, "primary"), button("Download the report", save), csv),
      ),
    rankingSections(job),
    job.results.length > 0 && section(job.request.breakdown ? "Each input under the whole noise" : "Each input", rowsTable(job), job.ended && !job.summary && element("p", {}, csv)),
    job.ended && job.dataset && sameRequest(snippets(asked)),
  ];
}

// Epochs that an earlier version ran do not say what they were measured on, so that is taken from the request.
function epochsLegend({ request, history }) {
  const at = history.at(-1);
  const inputs = (count, kind) => `${count?.toLocaleString("en") ?? "the"} ${kind} inputs`;
  const measured = request.validation ? inputs(at.validation_inputs, "validation") : `${at.measured_inputs?.toLocaleString("en") ?? "up to 1,000"} of the training inputs, so new inputs may fare worse`;
  const epsilon = Number((at.test_epsilon ?? request.test_epsilon ?? 0.75 * request.epsilon).toPrecision(6));
  return (
    `Both accuracies are on ${measured}. The bounded accuracy is always at ε = ${epsilon} and Q = ${request.test_q}, by the training bounds. ` +
    `It is a guide, and no certificate. The loss is on ${inputs(at.training_inputs, "training")}, while the noise grows to that row's training ε.`
  );
}

function training(job, button) {
  const certify = () => {
    useModel(job.model);
    location.hash = "#/";
  };
  const save = () => download(`models/${job.model}/file`, job.request.name);
  const rows = job.history.map((at) => [at.epoch, share(at.clean_accuracy), share(at.certified_accuracy), at.loss.toFixed(4), size(at.epsilon)]);
  return [
    warnings(job.warning ? [job.warning] : []),
    job.model && element("p", { className: "row" }, button("Certify this model", certify, job.warning ? "" : "primary"), button("Download the model", save)),
    rows.length > 0 &&
      section(
        "Epochs",
        element("small", {}, epochsLegend(job)),
        table(["Epoch", "Clean accuracy", "Bounded accuracy", "Loss", "Training ε"], rows.toReversed()),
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
