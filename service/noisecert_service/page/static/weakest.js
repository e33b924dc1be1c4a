// The weakest inputs of a whole job, each beside one draw of the noise.

import { cleanAnswer, isAboutRates, observed, rowMethod, rowStatus } from "./answers.js";
import { callUntilAnswered } from "./api.js";
import { disclosure, element, errorLine, fill, section, small } from "./dom.js";
import { counted, probability, size } from "./numbers.js";

const SHOWN_AT_FIRST = 4;
const VALUES_SHOWN = 6;

const nameOf = (row) => row.name ?? `Input ${row.input}`;
const unbroken = (text) => element("span", { className: "unbroken" }, text);
const sizeOf = (row) => `ε ${row.at_ceiling ? "of" : "="} ${size(row.epsilon, row.at_ceiling, row.holds_below)}`;

function pictures({ row, sample, is_noisy: isNoisy }) {
  const figures = (isNoisy ? ["clean", "with noise"] : ["clean"]).map((caption, at) => {
    const picture = element("img", { src: sample.pictures[at], alt: `${nameOf(row)}, ${caption}` });
    return element("figure", {}, picture, element("figcaption", {}, caption));
  });
  return element("div", { className: "pair" }, figures);
}

function values({ sample, is_noisy: isNoisy }) {
  const line = (tag, cells) => element("tr", {}, cells.slice(0, isNoisy ? 3 : 2).map((cell) => element(tag, {}, cell)));
  const lines = sample.values.slice(0, VALUES_SHOWN).map((pair, at) => {
    const held = sample.held?.[at];
    const cells = held ? [held, "no noise"] : pair.map((value) => Number(value.toPrecision(5)));
    return line("td", [element("span", { className: "name" }, sample.names[at]), ...cells]);
  });
  const more = sample.features - lines.length;
  return [
    element("table", {}, line("th", ["Feature", "Clean", "With noise"]), lines),
    more > 0 && small(`and ${counted(more, "more feature")}`),
  ];
}

function answer(job, row) {
  const clean = Object.entries(cleanAnswer(job, row)).map(([heading, value]) => `${heading}: ${value}`);
  const hasDraws = job.request.epsilon !== null && observed(row) !== null;
  const lines = [
    [
      rowStatus(job, row),
      row.epsilon !== null && [" at ", unbroken(sizeOf(row))],
      row.q > 0 && [", ", unbroken(`Q = ${probability(row.q)}`)],
    ],
    row.already_fails && element("span", { className: "unsafe" }, "fails without noise"),
    hasDraws && small(`failed in ${row.failures.toLocaleString("en")} of ${counted(row.samples, "draw")}`),
    row.counterexample && small("The report shows its counterexample."),
    small(clean.join(", ")),
    small(rowMethod(row)),
  ];
  return element("p", {}, lines.filter(Boolean).map((line) => element("span", { className: "line" }, line)));
}

function cards(job, inputs) {
  const items = inputs.map((input) => {
    const { row, sample } = input;
    const title = element("h3", {}, nameOf(row), row.name && [" ", small(`(input ${row.input})`)]);
    return element("li", {}, title, sample.pictures ? pictures(input) : values(input), answer(job, row));
  });
  return element("ol", { className: inputs[0].sample.pictures ? "pictured" : "" }, items);
}

function explanation(job, inputs) {
  const isVerdict = job.request.epsilon !== null && !isAboutRates(job);
  const leftOut = job.summary[0].counts.misclassified;
  const sentences = [
    inputs.some((input) => input.is_noisy) && "Each is shown clean, and with one draw of the noise at its own ε.",
    isVerdict &&
      inputs.some(({ row }) => row.status === "certified") &&
      "A verdict does not rank the inputs that it certifies.",
    leftOut > 0 && `This leaves out ${counted(leftOut, "misclassified input")}.`,
  ];
  return small(sentences.filter(Boolean).join(" "));
}

// The section fills itself, since the server reads all of a job's rows to find them.
export function weakestSection(job, signal) {
  const content = element("div", {}, small("Looking through the rows…"));
  const node = section(`The weakest inputs${job.request.breakdown ? " under the whole noise" : ""}`, content);
  node.className = "weakest";
  const show = ({ inputs }) => {
    if (inputs.length === 0) return node.remove();
    const more = inputs.slice(SHOWN_AT_FIRST);
    fill(
      content,
      explanation(job, inputs),
      cards(job, inputs.slice(0, SHOWN_AT_FIRST)),
      more.length > 0 && disclosure(`The next ${more.length}`, cards(job, more)),
    );
  };
  const showTrouble = (error) => fill(content, small(`${error.message} Trying again…`));
  callUntilAnswered(`jobs/${job.id}/weakest`, { signal, patience: 600 }, showTrouble).then(show, (error) =>
    fill(content, errorLine(error.message)),
  );
  return node;
}
