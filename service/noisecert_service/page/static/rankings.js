// A breakdown's features or channels, in order of their weakness.

import { element, section, small, tableOf } from "./dom.js";
import { counted, probability, size } from "./numbers.js";
import { written } from "./typed.js";

const RANKINGS_SHOWN = 6;
const PARTS_SHOWN = 50;
const RATE_HEADINGS = { sampled: "Mean failure rate", estimated: "Estimated mean rate", proved: "Mean bound" };

function rankOf(part) {
  if (part.rank === null) return `none (${part.unranked})`;
  return part.rank === part.last_rank ? part.rank : `${part.rank}–${part.last_rank}`;
}

function rangeOf([low, high], isRadius) {
  if (high === null) return low ? `${size(low)} or more` : "–";
  return `${size(low)} to ${isRadius ? Number(high.toPrecision(4)) : probability(high)}`;
}

function lineOf(part, { question, rests_on }, noun) {
  const isRadius = question === "radius";
  return {
    Rank: rankOf(part),
    [noun[0].toUpperCase() + noun.slice(1)]: element("span", { className: "name" }, part.feature),
    ...(part.verdict && {
      "Unsafe alone": part.verdict.unsafe,
      "Undecided alone": part.verdict.undecided,
      "Safe alone": part.verdict.safe,
    }),
    ...(isRadius && { [`Median ${rests_on} radius`]: size(part.radius, part.at_ceiling) }),
    ...(!isRadius && (part.range || !part.verdict) && { [RATE_HEADINGS[rests_on]]: probability(part.rate) }),
    ...(part.range && { "Likely range": rangeOf(part.range, isRadius) }),
  };
}

const meaningOfRadius = (noun) => `A radius is an ε, so it multiplies any size that you gave the ${noun}.`;

function rankingSection(ranking, kind) {
  const noun = kind.replace(/s$/, "");
  const numbers = [ranking.epsilon && `ε = ${written(ranking.epsilon)}`, ranking.q && `Q = ${ranking.q}`];
  const asked = numbers.filter(Boolean).join(" and ");
  const lines = ranking.parts.slice(0, PARTS_SHOWN).map((part) => lineOf(part, ranking, noun));
  return section(
    `Each ${noun} as the only noisy one, ${asked ? `at ${asked}` : "in the worst case"}`,
    small(ranking.explanation, ranking.question === "radius" && ` ${meaningOfRadius(noun)}`),
    tableOf(lines),
    ranking.parts.length > lines.length &&
      small(`The first ${lines.length} of ${ranking.parts.length} ${kind}. The report has all.`),
  );
}

export function rankingSections({ rankings = [], request }) {
  const more = rankings.length - RANKINGS_SHOWN;
  return [
    rankings.slice(0, RANKINGS_SHOWN).map((ranking) => rankingSection(ranking, request.breakdown)),
    more > 0 && small(`The job's field rankings has ${counted(more, "more question")}.`),
  ];
}
