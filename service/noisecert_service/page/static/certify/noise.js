// The form's step about the noise: its law, its size, and what happens to the noisy input afterwards.

import { fill } from "../dom.js";
import { listField, numberField, radioField, textField } from "../fields.js";
import { readList, readMatrix, readOneOrList, readShares, writtenMatrix, writtenShares } from "../typed.js";
import { fieldGroup, namesApplied } from "./groups.js";
import { hasBoxes, offers } from "./offers.js";
import { perFeatureField } from "./per-feature.js";

const USUAL_EPSILON = 0.1;
const mapped = (object, change) =>
  Object.fromEntries(Object.entries(object).map(([name, each]) => [name, change(each, name)]));

const distribution = radioField({
  name: "noise.distribution",
  label: "Each value moves by a random amount:",
  choices: Object.entries(offers.laws).map(([name, law]) => [name, law.title]),
  value: offers.defaults.noise.distribution,
});

const parameters = mapped(offers.parameters, ({ example, description }, name) =>
  numberField({ name: `noise.${name}`, label: name, hint: description, value: example, required: "Give a number." }),
);

export const epsilon = listField({
  name: "epsilon",
  canBeZero: false,
  required: "Give the size of the noise.",
  check: (sizes) => sizes.some((size) => size <= 0) && "A size must be above 0.",
});

const shares = { parse: readShares, format: writtenShares };
const scale = perFeatureField({
  name: "noise.scale",
  label: "A size for each feature",
  hint: "In the inputs' units. A list has one for each feature or channel.",
  placeholder: "such as 1, 0.5, 2",
  empty: "none",
});
const relative = perFeatureField({
  ...shares,
  name: "noise.relative",
  label: "A share of the reading",
  hint: "It adds to the other sizes as independent errors do, in squares.",
  placeholder: "such as 2%",
  empty: "none",
});
const shot = perFeatureField({
  name: "noise.shot",
  label: "Shot noise",
  hint: "The variance at a reading of 1. For pixels from 0 to 1, where white is N electrons, it is 1/N.",
  placeholder: "such as 1/400",
  empty: "none",
});

const correlation = textField({
  name: "noise.correlation",
  label: "Correlation between features",
  hint: "One number for all pairs, or a matrix with a row on each line. You can paste one with its columns' names.",
  placeholder: "such as 0.5",
  lines: 3,
  parse: readMatrix,
  format: writtenMatrix,
});
const blur = textField({
  name: "noise.blur",
  label: "Blur of the noise",
  hint: "A standard deviation in pixels or time steps, or one for each axis. The input itself is not blurred.",
  placeholder: "such as 2",
  parse: readOneOrList,
});
const blurShape = textField({
  name: "noise.blur_shape",
  label: "Shape of the image or series",
  hint: "It is needed where the model takes its input as one flat row.",
  placeholder: "such as 28, 28",
  parse: (text) => readList(text.replace(/\s*[x×]\s*/g, " "), { whole: true }),
});

const dropout = perFeatureField({
  ...shares,
  name: "noise.dropout.rate",
  label: "Chance that a value drops out",
  placeholder: "such as 0.2%",
  empty: "never",
});
const replacement = listField({
  name: "noise.dropout.value",
  label: "What takes its place",
  hint: "Of several values, each is as likely, so 0, 1 is salt and pepper.",
  placeholder: "0",
});
const clip = perFeatureField({
  name: "noise.clip",
  label: "Lowest and highest value",
  hint: "Noisy values are cut to these limits, in the inputs' units.",
  placeholder: "such as 0, 1",
  empty: "no limits",
  parse: (text) => readList(text.replace(/\s+to\s+/, " "), { count: 2 }),
  join: (byName) => [0, 1].map((side) => mapped(byName, (pair) => pair[side])),
  split: ([low, high]) =>
    typeof low === "object" && !Array.isArray(low) ? mapped(low, (each, name) => [each, high[name]]) : [low, high],
});
const quantize = perFeatureField({
  name: "noise.quantize",
  label: "Rounding step",
  hint: "Noisy values are rounded to its multiples, as by a converter.",
  placeholder: "such as 1/255",
  empty: "none",
});

const groups = [
  fieldGroup("Sizes by feature or by reading", [scale, relative, shot], () =>
    namesApplied({ "own sizes": scale, "a share of the reading": relative, "shot noise": shot }),
  ),
  fieldGroup("Errors that go together", [correlation, blur, blurShape], () =>
    namesApplied({ correlated: correlation, blurred: blur }),
  ),
  fieldGroup("Limits, rounding and dropout", [clip, quantize, dropout, replacement], () =>
    namesApplied({ clipped: clip, rounded: quantize, "with dropout": dropout }),
  ),
];

const chosenLaw = () => offers.laws[distribution.read()];
export const needsResiduals = () => chosenLaw().fields.includes("residuals");

// A category or a column that the model drops carries no noise.
function noisyColumns({ model, data }) {
  const still = (model?.features ?? []).filter((_, at) => (model.column_kinds?.[at].role ?? "reading") !== "reading");
  const names = data?.columns.length ? data.columns : (model?.features ?? []);
  return names.filter((name) => !still.includes(name));
}

function describeEpsilon({ data, searchesForSize, keeps }) {
  const hasSizes = [scale, relative, shot].some((field) => field.isFilled || keeps(field.name));
  const isFactor = hasSizes || hasBoxes(data) || keeps("noise.boxes") || needsResiduals();
  const noun = isFactor ? "Factor ε" : "Size ε";
  const meaning = isFactor ? "It multiplies the noise: 1 is the noise as you gave it." : "It is in the inputs' units.";
  fill(epsilon.label, searchesForSize ? `${noun}, for the preview only` : `${noun}, or several`);
  fill(epsilon.hint, meaning, hasBoxes(data) && " That is each box of the VNN-LIB file.");
  epsilon.suggest([isFactor ? 1 : USUAL_EPSILON]);
}

function update(context) {
  const own = chosenLaw().fields;
  distribution.show(true);
  for (const [name, field] of Object.entries(parameters)) field.show(own.includes(name));
  for (const field of [scale, relative, shot]) field.show(!hasBoxes(context.data) || field.isFilled);
  for (const field of [epsilon, clip, quantize, dropout]) field.show(true);
  correlation.show(own.includes("correlation"));
  blur.show(own.includes("blur"));
  blurShape.show(!blur.node.hidden && blur.isFilled);
  replacement.show(dropout.isFilled);
  const columns = noisyColumns(context);
  for (const field of [scale, relative, shot, clip, quantize, dropout]) field.offerColumns(columns);
  describeEpsilon(context);
}

const lawFields = [distribution, ...Object.values(parameters)];
fill(document.querySelector("#law"), lawFields.map((field) => field.node));
fill(document.querySelector("#size"), epsilon.node, groups.map((group) => group.node));

const fields = [...lawFields, epsilon, ...groups.flatMap((group) => group.fields)];
export const noiseStep = { fields, groups, update };
