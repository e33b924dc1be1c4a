// The answer for a whole data set, which has mean rates in place of rows.

import { small, status, table } from "./dom.js";
import { counted, probability } from "./numbers.js";
import { written } from "./typed.js";

export function overallTable({ overall, event }) {
  const [first] = overall;
  const header = ["ε", "Measure", "No noise", "Observed", "Upper", "New inputs", ...(first.status ? ["Status"] : [])];
  const lines = overall.map((entry) => [
    written(entry.epsilon),
    entry.measure,
    ...[entry.clean_rate, entry.rate, entry.upper, entry.population_upper].map((rate) => probability(rate)),
    ...(entry.status ? [status(entry.status)] : []),
  ]);
  const legend = [
    `Failure is the rate at which ${event?.happens ?? "the property breaks"}.`,
    overall.some((entry) => entry.measure === "error") && "Error is the rate at which the top class is not the label.",
    `Each size took ${counted(first.samples, "draw")}.`,
    "Upper bounds the mean rate over these inputs, and New inputs bounds it over inputs that are drawn as these were.",
    `Each bound holds with confidence ${first.confidence} on its own, and at its own ε only.`,
    first.status && `Certified means that Upper is at most ${first.q}, and refuted that the rate is above that.`,
  ];
  return [table(header, lines), small(legend.filter(Boolean).join(" "))];
}
