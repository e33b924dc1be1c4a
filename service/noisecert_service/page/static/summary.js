// A job's figures for each method and question.

import { inputOf, inputsOf, isAboutRates, summaryMethod } from "./answers.js";
import { small, status, tableOf } from "./dom.js";
import { probability, share, size } from "./numbers.js";
import { written } from "./typed.js";

function estimate({ median_estimate: median, at_ceiling: atCeiling }) {
  return median !== null && `${atCeiling ? "at least " : ""}about ${median.toPrecision(3)}`;
}

export const medianRadius = (entry) => estimate(entry) || size(entry.median_radius, entry.at_ceiling > 0);

// Any bound below 1 makes such a row certified, so their share is never shown.
function rates(entry) {
  const worst = entry.weakest;
  return {
    ε: written(entry.epsilon),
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
  const others = rest.map(([name, count], at) => [at > 0 && ", ", `${count} `, status(name)]);
  const isRadius = entry.question === "radius";
  return {
    Q: probability(entry.q),
    ...(isRadius ? { "Median ε": medianRadius(entry) } : { ε: written(entry.epsilon) }),
    [isRadius ? "Certified at some ε" : "Certified"]: `${share(entry.certified_share)} (${entry.counts.certified})`,
    "The rest": others.length > 0 ? others : "–",
  };
}

export function summaryTable(job) {
  const figures = isAboutRates(job) ? rates : shares;
  return [
    tableOf(job.summary.map((entry) => ({ Method: summaryMethod(job, entry), ...figures(entry) }))),
    isAboutRates(job) && small("A proof's median and worst input leave out the inputs that it could not bound."),
  ];
}
