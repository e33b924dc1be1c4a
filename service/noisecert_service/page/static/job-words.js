// A few words that tell a job from others: its name, its question, its progress and its result.

import { hasEnded, inputsOf, summaryMethod, toneOf, worstStatus } from "./answers.js";
import { element, link, small, status } from "./dom.js";
import { counted, probability, share } from "./numbers.js";
import { medianRadius } from "./summary.js";
import { written } from "./typed.js";

const TITLES = { certify: "Certification", train: "Training", bounds: "Linear bounds" };
const NUMBERS_SHOWN = 3;
const NOISE_PARTS = {
  scale: "its own sizes",
  relative: "a share of the reading",
  shot: "shot noise",
  clip: "limits",
  quantize: "rounding",
};

const unitOf = (job) => (job.kind === "train" ? "epoch" : "input");
const toned = (tone, words) => element("span", { className: tone }, words);

function listed(numbers) {
  const all = [numbers].flat();
  return all.slice(0, NUMBERS_SHOWN).map(written).join(", ") + (all.length > NUMBERS_SHOWN ? ", …" : "");
}

// Its spaces do not break.
const equation = (name, numbers) => `${name}\u00a0=\u00a0${listed(numbers)}`;

export function titleOf(job) {
  const name = job.model_name ?? job.request.name;
  return TITLES[job.kind] + (name ? ` of ${name}` : "");
}

export function runAgainLink(job) {
  return link(`#/${job.kind === "train" ? "train" : ""}?job=${job.id}`, "Run again");
}

export function sizeOf(job) {
  const held = job.subject?.inputs_available ?? 0;
  const rest = held > job.progress.total ? ` (the files hold ${held.toLocaleString("en")})` : "";
  return counted(job.progress.total, unitOf(job)) + rest;
}

export function sourceOf({ subject }) {
  if (!subject?.input_files.length) return "";
  const more = subject.input_file_count - 1;
  return ` from ${subject.input_files[0]}${more > 0 ? ` and ${counted(more, "more file")}` : ""}`;
}

// The count of finished inputs can stand still for long, while the fraction grows within one input too.
export function progressOf(job) {
  const { done, total } = job.progress;
  const finished = done > 0 ? ` (${done.toLocaleString("en")} of ${counted(total, unitOf(job))})` : "";
  return `${share(job.fraction_done)} done${finished}`;
}

function askedOf({ kind, request, summary }) {
  const epsilon = request.epsilon && equation("ε", request.epsilon);
  const q = request.q && equation("Q", request.q);
  if (kind === "train") return request.method === "standard" ? "Without noise" : `For ${epsilon}`;
  if (kind === "bounds") return `At ${epsilon} and ${q}`;
  if (!epsilon) {
    const usedQ = request.q ?? summary?.find((entry) => entry.q)?.q; // Only the answers show a default Q.
    return usedQ ? `Largest ε at ${equation("Q", usedQ)}` : "Largest ε";
  }
  if (request.scope === "dataset") return `Mean failure rate at ${epsilon}${q ? `, against ${q}` : ""}`;
  if (request.noise.boxes && !q) return "Failures within each box";
  return q ? `Verdict at ${epsilon} and ${q}` : `Failure rate at ${epsilon}`;
}

function noiseOf({ distribution, ...fields }) {
  const isGiven = (name) => fields[name] !== null && !(name === "scale" && [0, 1].includes(fields[name]));
  const given = Object.keys(fields).filter(isGiven).map((name) => NOISE_PARTS[name] ?? name);
  return `${distribution} noise${given.length ? ` with ${given.join(", ")}` : ""}`;
}

export function questionOf(job) {
  const { request, event } = job;
  const isUsualFailure = !request.property && request.target === "any";
  const methods = listed(request.methods ?? request.method);
  const details = [
    request.method !== "standard" && noiseOf(request.noise),
    methods !== "best" && `by ${methods}`,
    request.breakdown && `ranking the ${request.breakdown}`,
    event && !isUsualFailure && `fails if ${event.happens}`,
  ];
  return [askedOf(job), " ", small(details.filter(Boolean).join("; "))];
}

function verdictWords(job) {
  const counts = Object.entries(job.verdict).filter(([, count]) => count);
  const wordFor = (name) => (name === "safe" && job.event?.safe) || name;
  const words = counts.map(([name, count]) => `${count.toLocaleString("en")} ${wordFor(name)}`).join(", ");
  const sampled = job.verdict_basis?.sampled;
  return [toned(toneOf(job), words), sampled > 0 && [" ", small(`${sampled.toLocaleString("en")} by sampling alone`)]];
}

function certifiedOf(entry) {
  return `${entry.counts.certified.toLocaleString("en")} of ${inputsOf(entry).toLocaleString("en")}`;
}

function rateWords(entry) {
  const unbounded = inputsOf(entry) - entry.counts.certified - entry.counts.misclassified;
  if (unbounded > 0 || !entry.weakest) return `${certifiedOf(entry)} have a bound`;
  const { observed_rate: seen, q } = entry.weakest;
  if (seen) return `the worst input failed at a rate of ${probability(seen)}`;
  return `the worst input's bound is ${probability(q ?? 1)}`;
}

function radiusWords(entry) {
  const certified = `${certifiedOf(entry)} certified`;
  return (entry.median_radius ?? entry.median_estimate) ? `${certified}, median ε ${medianRadius(entry)}` : certified;
}

// One entry stands for the job: that of the hardest question, by best, or else by the method that says most.
function summaryWords(job) {
  const [entry] = job.summary.toSorted(
    (a, b) =>
      b.epsilon - a.epsilon ||
      a.is_ball - b.is_ball ||
      a.q - b.q ||
      (b.method === "best") - (a.method === "best") ||
      (b.median_rate !== null) - (a.median_rate !== null) ||
      b.counts.certified - a.counts.certified,
  );
  const isRadius = entry.question === "radius";
  const words = (toneOf(job) === "unsafe" ? "not safe: " : "") + (isRadius ? radiusWords(entry) : rateWords(entry));
  const hasSeveral = (isRadius ? job.request.q : job.request.epsilon)?.length > 1 && !entry.is_ball;
  const which = `, at ${isRadius ? equation("Q", entry.q) : equation("ε", entry.epsilon)}`;
  return [toned(toneOf(job), words), " ", small(summaryMethod(job, entry), hasSeveral && which)];
}

function overallWords(job) {
  const verdict = worstStatus(job.overall);
  if (verdict) return [toned(toneOf(job), `mean rate ${verdict}`), " ", small("sampled")];
  const [worst] = job.overall.toSorted((a, b) => b.upper - a.upper);
  const bound = `mean ${worst.measure} rate at most ${probability(worst.upper)}`;
  return [bound, " ", small(`sampled, at ${equation("ε", worst.epsilon)}`)];
}

function trainingWords({ warning, history, request }) {
  if (warning) return toned("unsafe", "the model has not learnt");
  const measured = small(`on ${request.validation ? "validation" : "training"} inputs`);
  return [`${share(history.at(-1).clean_accuracy)} clean accuracy `, measured];
}

// That a job succeeded says only that it ran, so its answer stands in place of that word.
function answerOf(job) {
  if (job.kind === "train") return trainingWords(job);
  if (job.kind === "bounds") return "the bounds are ready";
  if (job.verdict) return verdictWords(job);
  if (job.overall) return overallWords(job);
  return job.summary?.length && job.event ? summaryWords(job) : "open it for its answers";
}

export function resultOf(job) {
  if (job.status === "queued") return status(job.status);
  if (job.status !== "succeeded") {
    const bar = !hasEnded(job) && element("progress", { value: job.fraction_done, ariaHidden: true });
    return [status(job.status), " ", small(progressOf(job)), bar];
  }
  const doubts = job.subject?.warnings.length;
  return [answerOf(job), doubts > 0 && [" ", small(toned("undecided", counted(doubts, "warning")))]];
}
