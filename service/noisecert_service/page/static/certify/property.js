// What counts as a failure: a change of class, or a property with numbers of its own.

import { element, fill } from "../dom.js";
import { Missing, selectField, textField, wholeField } from "../fields.js";
import { readOneOrList, readShares, writtenShares } from "../typed.js";
import { classesField } from "./classes.js";
import { fieldGroup } from "./groups.js";
import { hasBoxes, offers } from "./offers.js";
import { isSame } from "./paths.js";
import { readRules, writtenRules } from "./rules.js";

const USUAL = offers.defaults.target;
let outputCount = null;

const allowed = classesField({ name: "property.allowed", label: "Allowed classes" });
const absolute = textField({
  name: "property.absolute",
  label: "Each output may move by",
  hint: "In the outputs' units, from the model's own answer without noise. A list has one for each output.",
  placeholder: "such as 0.5",
  parse: readOneOrList,
});
const relative = textField({
  name: "property.relative",
  label: "Plus this share of its value",
  placeholder: "such as 5%",
  parse: readShares,
  format: writtenShares,
});
const readAbsolute = absolute.read;
absolute.read = () => {
  if (!absolute.input.value.trim() && !relative.isFilled) throw new Missing("Say how far an output may move.");
  return readAbsolute();
};

const rules = textField({
  name: "property.unsafe",
  label: "Unsafe outputs, one condition on each line",
  hint: "The outputs are y0, y1 and so on. An input fails if any line is true.",
  placeholder: "y0 >= 3\ny0 <= y1 and y1 <= 0.5",
  required: "Give a condition that the outputs must not meet.",
  lines: 3,
  parse(text) {
    if (!outputCount) throw new Missing("Choose a model first, since the conditions are about its outputs.");
    return readRules(text, outputCount);
  },
  format: writtenRules,
});
// The conditions can be written out before a model says how many outputs there are.
rules.takesAnyValue = true;

const CONTROLS = {
  "top-k": {
    title: "its label leaves the k highest classes",
    fields: [wholeField({ name: "property.k", label: "k", required: "Say how many of the highest classes count." })],
  },
  classes: { title: "its class is not an allowed one", fields: [allowed] },
  tolerance: { title: "an output moves too far", fields: [absolute, relative] },
  labels: {
    title: "any output crosses a threshold",
    fields: [
      textField({
        name: "property.threshold",
        label: "Threshold",
        hint: "For logits, a probability of 0.5 is a threshold of 0. A list has one for each output.",
        value: 0.5,
        parse: readOneOrList,
      }),
    ],
  },
  linear: { title: "the outputs meet an unsafe condition", fields: [rules] },
};

// A kind of property that has no controls of its own here gets a plain field for each of its numbers.
function plainControls(kind) {
  const field = (name) => textField({ name: `property.${name}`, label: name, parse: readOneOrList });
  return { title: `the property ${kind} breaks`, fields: offers.kinds[kind].fields.map(field) };
}

const controlsOf = (kind) => CONTROLS[kind] ?? plainControls(kind);
const kinds = Object.entries(offers.kinds).map(([kind, about]) => [kind, { ...about, ...controlsOf(kind) }]);
const targets = Object.entries(offers.targets).map(([target, about]) => [target, { ...about, fields: [] }]);
const failures = new Map([...targets, ...kinds]);
const choicesOf = (names) => names.map((name) => [name, failures.get(name).title]);

const failure = selectField({ label: "An input fails when", choices: choicesOf([...failures.keys()]), value: USUAL });
const ownFields = kinds.flatMap(([, { fields }]) => fields);
const group = fieldGroup("What counts as a failure", [failure, ...ownFields], () =>
  failure.read() === USUAL ? [] : [failures.get(failure.read()).title],
);
const fromFile = element("p", { hidden: true }, "The VNN-LIB file says which outputs are unsafe.");
fill(document.querySelector("#failure"), group.node, fromFile);

function suits(name, outputs) {
  if (!outputs) return true;
  return failures.get(name).is_about_values ? !["class", "label"].includes(outputs.head) : outputs.kind !== "values";
}

// One plain output could be a logit or a regressor's. Read as classes, a regressor would seem to stand any noise.
function firstChoice({ model, data }) {
  const { kind, head, labels } = model?.outputs ?? {};
  const isClassifier = labels || data?.has_labels || (model?.options.threshold ?? null) !== null;
  if (kind === "values" || (kind === "single" && head === "plain" && !isClassifier)) return "tolerance";
  return kind === "multi-label" ? "labels" : USUAL;
}

function update(context) {
  const outputs = context.model?.outputs;
  const before = failure.read();
  outputCount = outputs?.count;
  const isFilledIn = failures.get(before).fields.some((field) => field.isChosen);
  failure.isChosen = (failure.isChosen || isFilledIn) && suits(before, outputs);
  const offered = [...failures.keys()].filter((name) => suits(name, outputs));
  const listed = [...failure.input.options].map((option) => option.value);
  if (!isSame(offered, listed)) failure.offer(choicesOf(offered));
  failure.suggest(firstChoice(context));
  if (failure.read() !== before) group.node.open ||= failure.read() !== USUAL;

  const chosen = failures.get(failure.read());
  fromFile.hidden = !hasBoxes(context.data);
  failure.show(fromFile.hidden && !context.keeps("property") && !context.keeps("target"));
  fill(failure.hint, chosen.explanation);
  for (const field of ownFields) field.show(!failure.node.hidden && chosen.fields.includes(field));
  if (!allowed.node.hidden) allowed.offerClasses(context);
}

function entries() {
  const name = failure.read();
  if (failure.node.hidden || name === USUAL) return [];
  return [[name in offers.kinds ? "property.kind" : "target", name]];
}

function choose(request) {
  const name = request.property?.kind ?? request.target;
  failure.offer(choicesOf([...failures.keys()]));
  failure.set(failures.has(name) ? name : undefined);
  group.node.open = failure.read() !== USUAL;
}

// The server's complaints about a property name no one of its numbers, or name it after the kind.
function fieldFor(path) {
  const shown = ownFields.filter((field) => !field.node.hidden);
  const named = shown.find((field) => path.split(/[.[]/).includes(field.name.replace("property.", "")));
  return named ?? shown[0] ?? (failure.node.hidden ? undefined : failure);
}

export const propertyStep = { fields: [failure, ...ownFields], groups: [group], update, entries, choose, fieldFor };
