// The controls of the training form, by their place on it. Each key is the path of its value in the request.

import { listField, numberField, selectField, textField, wholeField } from "../fields.js";
import { CHOICES } from "../uploads/choices.js";
import { normalizeField, readSizes, valuesField } from "../uploads/controls.js";
import { architectureField } from "../uploads/layers.js";

const METHODS = {
  "proven-ibp": "PROVEN-IBP, for random noise",
  ibp: "IBP, for the worst case",
  noise: "on noisy copies",
  standard: "without noise",
};
const SUITED = "to suit the run";
const usual = (name) => String(CHOICES.trainingDefaults[name]);
const isPositive = (value) => value <= 0 && "Give a number above 0.";
const isProbability = (value) => !(value > 0 && value < 1) && "Give a probability between 0 and 1.";
const byName = (...fields) => Object.fromEntries(fields.map((field) => [field.name, field]));

export const basics = byName(
  textField({ name: "name", label: "Name of the model", placeholder: "after the training inputs" }),
  selectField({
    name: "method",
    label: "Method",
    choices: CHOICES.trainingMethods.map((name) => [name, METHODS[name] ?? name]),
    value: CHOICES.trainingDefaults.method,
  }),
  numberField({
    name: "epsilon",
    label: "Noise to train for, from −ε to +ε",
    hint: "In the units of the inputs. Use a third more than you want to certify.",
    value: CHOICES.trainingDefaults.epsilon,
    required: "Give the size of the noise.",
    check: isPositive,
  }),
  wholeField({ name: "epochs", label: "Epochs", value: 20, required: "Give the number of epochs." }),
);

export const network = byName(
  architectureField({ label: "Network", unset: "to suit the inputs", hasWeights: false }),
  textField({ name: "hidden", label: "Widths of the hidden layers", placeholder: "256, 256", parse: readSizes }),
  textField({
    name: "input_shape",
    label: "Shape of one input",
    hint: "For images that come as the rows of a table, as in 28, 28.",
    placeholder: "as sent",
    parse: readSizes,
  }),
  wholeField({ name: "classes", label: "Number of classes", placeholder: "the highest label + 1", least: 2 }),
  normalizeField("It becomes the model's first step, after the noise."),
);

export const noise = byName(
  valuesField({ name: "noise.scale", label: "Multiply ε by", hint: "One for each channel or feature." }),
  listField({ name: "noise.clip", label: "Cut noisy values to", hint: "The lowest and the highest.", count: 2 }),
  numberField({ name: "test_epsilon", label: "Measure bounded accuracy at ε", placeholder: "¾ of the noise above" }),
  numberField({
    name: "test_q",
    label: "Measure bounded accuracy at Q",
    placeholder: usual("test_q"),
    percent: true,
    check: isProbability,
  }),
);

// The server chooses these together for a short run, unless one of them is given.
export const tuning = byName(
  wholeField({ name: "batch_size", label: "Batch size", placeholder: SUITED }),
  numberField({ name: "learning_rate", label: "Learning rate", placeholder: SUITED, check: isPositive }),
  wholeField({ name: "warmup_epochs", label: "First epochs without noise", placeholder: SUITED, least: 0 }),
  wholeField({ name: "ramp_epochs", label: "Epochs over which the noise grows", placeholder: SUITED, least: 0 }),
  numberField({ name: "ramp_rate", label: "Curve of that growth, 0 if straight", placeholder: usual("ramp_rate") }),
  numberField({ name: "kappa", label: "Weight of the clean loss, kappa", placeholder: SUITED }),
  listField({ name: "decay_epochs", label: "Epochs after which the rate falls tenfold", whole: true }),
);

export const optimiser = byName(
  numberField({ name: "weight_decay", label: "Weight decay", placeholder: usual("weight_decay") }),
  numberField({ name: "grad_clip", label: "Limit on the gradient's norm", placeholder: "none", check: isPositive }),
  numberField({ name: "q", label: "Q in the loss", placeholder: usual("q"), percent: true, check: isProbability }),
  wholeField({ name: "seed", label: "Seed", placeholder: usual("seed"), least: 0 }),
);

export const fields = { ...basics, ...network, ...noise, ...tuning, ...optimiser };
