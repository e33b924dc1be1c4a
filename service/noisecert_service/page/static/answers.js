// The words for a job's answers, which its tables, its weakest inputs and the list of jobs share.

import { element, small, status } from "./dom.js";

const VALUES_SHOWN = 5;
const KINDS_OF_ANSWER = {
  "worst-case": "proof",
  deterministic: "proof",
  statistical: "sampled",
  estimate: "estimate",
};

export const kindOf = (guarantee) => KINDS_OF_ANSWER[guarantee] ?? "unknown grounds";
export const isAboutRates = ({ request }) => request.epsilon !== null && request.q === null;
export const hasEnded = (job) => !["queued", "running"].includes(job.status);
export const inputsOf = ({ counts }) => Object.values(counts).reduce((sum, count) => sum + count);
export const observed = (row) => (row.failures === null || row.epsilon === null ? null : row.failures / row.samples);
const ballOf = (norm) => (norm === "2" ? ", ℓ2 ball" : "");

// A job for a whole data set is as good as its worst entry.
export function worstStatus(overall) {
  return ["refuted", "unknown", "certified"].find((name) => overall?.some((entry) => entry.status === name));
}

// Nothing here is green, since a verdict is only about these inputs and this noise.
export function toneOf({ verdict, summary, overall }) {
  // A counterexample refutes no probability, so beside a verdict it is left to that verdict.
  const fails = (entry) => entry.already_failing || entry.counts.refuted > ((verdict && entry.counterexamples) || 0);
  if (verdict?.unsafe || summary?.some(fails) || worstStatus(overall) === "refuted") return "unsafe";
  const showsNothing = summary?.length > 0 && summary.every((entry) => !entry.counts.certified);
  return verdict?.undecided || showsNothing || worstStatus(overall) === "unknown" ? "undecided" : "";
}

export function inputOf({ input, name }) {
  return name ? [input, " ", element("span", { className: "name" }, `(${name})`)] : input;
}

function classOf(job, number) {
  const name = job.subject?.class_names?.[number];
  return name ? `${number} (${name})` : (job.subject?.outputs.labels?.[number] ?? number);
}

function valuesOf(values) {
  const shown = values.slice(0, VALUES_SHOWN).map((value) => Number(value.toPrecision(6)));
  return shown.join(", ") + (values.length > VALUES_SHOWN ? ", …" : "");
}

// What the model answers without noise, under headings in the terms that the question is about.
export function cleanAnswer(job, row) {
  if (row.value) return { [row.value.length > 1 ? "Values" : "Value"]: valuesOf(row.value) };
  const prediction = classOf(job, row.prediction);
  if (row.rival !== null) return { "Class vs rival": `${prediction} vs ${classOf(job, row.rival)}` };
  return { ...(row.property && row.label !== null && { Label: classOf(job, row.label) }), Class: prediction };
}

// The rows of best differ in their guarantee, so its certificates are counted by kind.
export function summaryMethod(job, entry) {
  if (entry.method !== "best") {
    return `${entry.method}${ballOf(entry.is_ball && job.request.norm)} (${kindOf(entry.guarantee)})`;
  }
  const counts = {};
  for (const [guarantee, count] of Object.entries(entry.guarantees)) {
    counts[kindOf(guarantee)] = (counts[kindOf(guarantee)] ?? 0) + count;
  }
  const kinds = Object.keys(counts).sort().map((kind) => `${counts[kind]} ${kind === "proof" ? "proved" : kind}`);
  return entry.method + (kinds.length ? ` (${kinds.join(", ")})` : "");
}

export function rowMethod(row) {
  if (row.method === "best" && !row.via) return row.method; // No method ran, so nothing is guaranteed.
  return `${row.method}${row.via ? ` via ${row.via}` : ""}${ballOf(row.norm)} (${kindOf(row.guarantee)})`;
}

export function rowStatus(job, row) {
  if (row.status !== "certified") return status(row.status);
  // A certificate has a reason only if time was short.
  return [status(isAboutRates(job) && row.q ? "bounded" : row.status), row.reason && [" ", small("(short of time)")]];
}
