// Numbers as results are shown: rounded towards the weaker claim.

import { written } from "./typed.js";

function rounded(value, direction) {
  if (value === null) return "–";
  const nearest = Number(value.toPrecision(4));
  if (direction * (nearest - value) >= 0) return String(nearest);
  const step = 10 ** (Math.floor(Math.log10(value)) - 3);
  return String(Number((nearest + direction * step).toPrecision(4)));
}

export const probability = (q) => rounded(q, 1);
export const size = (epsilon, atCeiling, holdsBelow = true) =>
  (atCeiling ? "at least " : "") + (holdsBelow || epsilon === null ? rounded(epsilon, -1) : written(epsilon));
export const share = (value) => `${(Math.floor(1000 * value + 1e-9) / 10).toFixed(1)}%`;
export const counted = (count, thing) => `${count.toLocaleString("en")} ${thing}${count === 1 ? "" : "s"}`;

const TIME_UNITS = Object.entries({ year: 31_557_600, day: 86_400, hour: 3600, minute: 60, second: 1 });

export function duration(seconds) {
  const [unit, length] = TIME_UNITS.find(([, each]) => seconds >= 1.5 * each) ?? TIME_UNITS.at(-1);
  return counted(Math.max(1, Math.round(Number((seconds / length).toPrecision(2)))), unit);
}
