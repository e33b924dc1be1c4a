// The first input beside one draw of the noise.

import { element, small, table } from "../dom.js";
import { sentence } from "../fields.js";
import { counted } from "../numbers.js";
import { written } from "../typed.js";

const SHOWN_FEATURES = 12;
const short = (value) => String(Number(value.toPrecision(5)));

function clipping(clip) {
  if (!clip) return "";
  const areNumbers = clip.every((limit) => typeof limit === "number");
  return `, clipped at ${areNumbers ? clip.join(" and ") : "its limits"}`;
}

function pictures(sources, captions) {
  const figure = (src, at) =>
    element("figure", {}, element("img", { src, alt: captions[at] }), element("figcaption", {}, captions[at]));
  return element("div", { className: "pair" }, sources.map(figure));
}

function values(sample, caption) {
  const cells = (pair, at) => (sample.held?.[at] ? [sample.held[at], "no noise"] : pair.map(short));
  const rows = sample.values.slice(0, SHOWN_FEATURES).map((pair, at) => [sample.names[at], ...cells(pair, at)]);
  const more = sample.features - rows.length;
  return [
    table(["Feature", "The first input", caption], rows),
    more > 0 && small(`and ${counted(more, "more feature")}`),
  ];
}

export function drawnPreview(sample, { epsilon, noise }) {
  const caption = `With noise of ε = ${written(epsilon)}${clipping(noise.clip)}`;
  const range = `The input has ${counted(sample.features, "value")}, from ${sample.range.map(short).join(" to ")}. `;
  return [
    sample.pictures ? pictures(sample.pictures, ["The first input", caption]) : values(sample, caption),
    element("p", { className: "caption" }, range, sample.noise && sentence(`The draw is from ${sample.noise}`)),
  ];
}
