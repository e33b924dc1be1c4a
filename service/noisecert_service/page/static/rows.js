// A job's first rows, with what their words mean.

import { cleanAnswer, inputOf, isAboutRates, observed, rowMethod, rowStatus } from "./answers.js";
import { element, notes, small, tableOf } from "./dom.js";
import { counted, probability, size } from "./numbers.js";

const ROWS_SHOWN = 50;

function refutations(rows) {
  const tooOften = rows.filter((row) => row.status === "refuted" && !row.counterexample);
  const grounds = new Set(tooOften.map((row) => (row.guarantee === "statistical" ? "sampling" : "a proof")));
  const broken = rows.find((row) => row.counterexample);
  return [
    grounds.size > 0 && `Refuted: ${[...grounds].sort().join(" or ")} shows a probability above Q.`,
    broken &&
      `Refuted by ${broken.method}: the model's own runtime confirms a counterexample, which the report shows. ` +
        "That says nothing of how often random noise fails.",
  ];
}

function legend(job, rows) {
  const { noise } = rows[0];
  const { event } = job;
  const hasStatus = (name) => rows.some((row) => row.status === name);
  const isByBranch = (row) => (row.via ?? row.method) === "branch" && row.status === "certified";
  const sentences = [
    noise && `The answers are about ${noise}`,
    `${isAboutRates(job) ? "Bounded" : "Certified"}: under ${noise ? "this noise" : "noise of size ε"}, ` +
      `${event?.happens ?? "the input fails"} with probability at most Q.`,
    ...(event?.limits ?? []),
    rows.some((row) => row.guarantee === "statistical" && row.confidence) &&
      `A sampled row holds with confidence ${job.request.confidence}, at its own ε only.`,
    isAboutRates(job) && "A bound may be large, and makes an input safe only if it is small enough for you.",
    rows.some((row) => row.norm === "2") &&
      "An ℓ2 ball covers every disturbance of length ε, and says nothing of that noise.",
    rows.some((row) => isByBranch(row) && !row.holds_below) && "A proof by branch may hold at its own ε only.",
    ...refutations(rows),
    event?.misclassified && hasStatus("misclassified") && `Misclassified: ${event.misclassified}.`,
    hasStatus("unknown") && "Unknown: this method could not tell.",
    rows.some((row) => row.at_ceiling) &&
      `A size with "at least" reached the ceiling of the search, which you can raise under Methods.`,
  ];
  return sentences.filter(Boolean).join(" ");
}

// The advice to try monte-carlo is left out where the job has its rows already.
function reasons(job, rows) {
  const hasSampled = job.results.some((row) => row.method === "monte-carlo");
  const withoutSampling = (reason) =>
    reason.replace(/, ([^,;]*), or monte-carlo$/, " or $1").replace(/(; (try|use)|,? or) monte-carlo$/, "");
  const lines = rows
    .filter((row) => row.reason)
    .map((row) => `${row.method}, ${row.status}: ${hasSampled ? withoutSampling(row.reason) : row.reason}.`);
  return [...new Set(lines)];
}

export function rowsTable(job) {
  // A breakdown's rows for one feature are left to its ranking, so that none is taken for the whole noise's.
  const rows = job.results.filter((row) => !row.feature).slice(0, ROWS_SHOWN);
  const hasRates = job.request.epsilon !== null && rows.some((row) => observed(row) !== null);
  const someFail = rows.some((row) => row.already_fails);
  const withoutNoise = (row) => (row.already_fails ? element("span", { className: "unsafe" }, "fails") : "holds");
  const lines = rows.map((row) => ({
    Input: inputOf(row),
    Method: rowMethod(row),
    Status: rowStatus(job, row),
    ε: size(row.epsilon, row.at_ceiling, row.holds_below),
    Q: probability(row.q),
    ...(hasRates && { Observed: probability(observed(row)) }),
    ...cleanAnswer(job, row),
    ...(someFail && { "No noise": withoutNoise(row) }),
  }));
  const alsoBreakdown = job.request.breakdown ? ", and also the breakdown's" : "";
  return [
    small(legend(job, rows)),
    tableOf(lines),
    job.results.length > rows.length &&
      small(`The first ${counted(rows.length, "row")}. The CSV file has all${alsoBreakdown}.`),
    notes(reasons(job, rows)),
  ];
}
