// The form's step about the question: what to find, for which inputs, and by which methods.

import { fill } from "../dom.js";
import { checkField, listField, numberField, radioField, selectField, wholeField } from "../fields.js";
import { fieldGroup, isApplied, namesApplied } from "./groups.js";
import { hasBoxes, offers } from "./offers.js";

const USUAL_COUNT = 100;
const MOST_RANKED = 256;

const question = radioField({
  label: "Find",
  choices: [
    ["radius", "how much noise each input stands"],
    ["verdict", "whether each input stands noise of size ε"],
    ["probability", "how often noise of size ε makes each input fail"],
    ["dataset", "how often noise of size ε makes the model fail, on average over all the inputs"],
  ],
});

function checkProbabilities(values) {
  const wrong = values.find((value) => !(value > 0 && value < 1));
  if (wrong === undefined) return false;
  if (wrong === 0) return "Q must be above 0. To allow no failure at all, use uniform noise and the method crown.";
  return `Q must be above 0 and below 1.${wrong >= 1 && wrong < 100 ? ` For ${wrong}%, write the sign too.` : ""}`;
}

const probabilities = { name: "q", percent: true, canBeZero: false, check: checkProbabilities };
const q = listField({
  ...probabilities,
  label: "An input may fail with probability Q at most",
  hint: "0.01 or 1% is once in a hundred. List several to get a curve: 0.01, 0.001, 0.0001",
  value: [0.01],
  required: "Give a probability, such as 0.01.",
});
const meanLimit = listField({
  ...probabilities,
  label: "The highest mean rate that you accept",
  hint: "Leave it empty to get the rates with no verdict.",
  placeholder: "such as 5%",
});
const count = wholeField({
  name: "inputs.count",
  label: "How many inputs, from the first",
  hint: "Leave it empty for all.",
});

const breakdown = selectField({
  name: "breakdown",
  label: "Rank by weakness",
  hint:
    "It asks the question again with each as the only noisy one. Give each its real size in step 2. " +
    "Asking how much noise each input stands also ranks those that cause no failure at that size.",
  choices: [["", "nothing"], ["features", "the features"], ["channels", "the channels"]],
});
const channelAxis = wholeField({
  name: "channel_axis",
  label: "The axis of the channels",
  hint: "0 is the first, and -1 the last. It is needed only if the shape leaves a doubt.",
  least: -8,
  inputMode: "text",
});

const usualMethods = offers.methods.map(({ names, title }) => [names, title]);
const methods = selectField({ name: "methods", label: "Answer by", choices: usualMethods });
const select = { read: methods.read, write: methods.write };
methods.read = () => select.read().split(" ");
// An earlier job may have a mix of methods that is not on the list.
methods.write = (names = [offers.methods[0].names]) => {
  const joined = names.join(" ");
  const isListed = usualMethods.some(([each]) => each === joined);
  methods.offer(isListed ? usualMethods : [...usualMethods, [joined, names.join(", ")]]);
  select.write(joined);
};
const proofsOnly = checkField({ name: "proofs_only", label: "Proofs only, with no sampling" });
const positive = (value) => value <= 0 && "Give a number above 0.";
const seconds = numberField({ name: "max_seconds", label: "Time limit for each input, in seconds", check: positive });
const samples = wholeField({ name: "samples", placeholder: "to suit the question" });
const ceiling = numberField({
  name: "max_epsilon",
  label: "The ceiling of the search, max_epsilon",
  placeholder: "ten times the inputs' range",
  check: positive,
});

function unusualMethods() {
  const isUsual = !isApplied(methods) || select.read() === offers.methods[0].names;
  const named = { "proofs only": proofsOnly, "a time limit": seconds, "a number of draws": samples };
  return [...(isUsual ? [] : methods.read()), ...namesApplied({ ...named, "a ceiling": ceiling })];
}

const groups = [
  fieldGroup("The weakest feature or channel", [breakdown, channelAxis], () => namesApplied({ ranked: breakdown })),
  fieldGroup("Methods", [methods, proofsOnly, seconds, samples, ceiling], unusualMethods),
];

export const searchesForSize = () => question.read() === "radius";

function canBeRanked({ model, data }) {
  const axes = (model?.input_shape ?? data?.shape ?? []).filter((length) => length > 1);
  const features = axes.reduce((product, length) => product * length, 1);
  return features > 1 && (features <= MOST_RANKED || axes.length > 2 || (axes.length === 2 && axes[0] !== axes[1]));
}

function explanationOf(asked, data) {
  if (asked === "dataset") return "Give ε in step 2. The answer is a mean. It certifies no single input.";
  const isAboutBoxes = asked === "probability" && hasBoxes(data);
  if (isAboutBoxes) return "With uniform noise, this asks whether all of each box is safe.";
  return asked !== "radius" && "Give ε in step 2.";
}

function update(context) {
  const asked = question.read();
  const isForEach = asked !== "dataset";
  const asksForBest = methods.read().includes(offers.best.name);
  fill(question.hint, explanationOf(asked, context.data));
  q.show(asked === "radius" || asked === "verdict");
  meanLimit.show(!isForEach);
  count.show(true);
  count.suggest(isForEach && !hasBoxes(context.data) ? USUAL_COUNT : undefined);
  breakdown.show(isForEach && (canBeRanked(context) || breakdown.isFilled));
  breakdown.input.querySelector("[value=channels]").hidden = context.model?.input_shape?.length === 1;
  channelAxis.show(isForEach && breakdown.read() === "channels");
  methods.show(isForEach);
  fill(methods.hint, offers.methods.find(({ names }) => names === select.read())?.explanation);
  proofsOnly.show(isForEach && asksForBest);
  seconds.show(isForEach);
  seconds.input.placeholder = asksForBest ? offers.best.seconds : "no limit";
  samples.show(true);
  fill(samples.label, isForEach ? "Draws in each sampled test" : "Draws in all, for each size");
  ceiling.show(asked === "radius");
}

// A VNN-LIB file asks about its boxes as they are.
export const suggestQuestion = (data) => question.suggest(hasBoxes(data) ? "probability" : "radius");

function choose(request) {
  if (request.scope === "dataset") question.set("dataset");
  else if (request.epsilon) question.set(request.q ? "verdict" : "probability");
  else question.set("radius");
}

const entries = () => (question.read() === "dataset" ? [["scope", "dataset"]] : []);

const main = [question, q, meanLimit, count];
fill(document.querySelector("#question"), main.map((field) => field.node));
fill(document.querySelector("#ways"), groups.map((group) => group.node));

export const questionStep = {
  fields: [...main, ...groups.flatMap((group) => group.fields)],
  groups,
  update,
  entries,
  choose,
};
