// Models in a drop zone: their files, their options, and what is said of them.

import { call } from "../api.js";
import { numberField, selectField, textField } from "../fields.js";
import { counted } from "../numbers.js";
import { normalizeField, readSizes } from "./controls.js";
import { fixedField } from "./fixed.js";
import { architectureField } from "./layers.js";
import { onceRead } from "./waiting.js";
import { shapeWords, some, storedName } from "./words.js";

const MODEL_FILE = /(\.(onnx|nnet|pt2?|p?th|ckpt|safetensors|h5|keras|pb|tflite|pkl|joblib)|model\.bin)(\.gz)?$/i;
const WEIGHTS_FILE = /[._]data$/i;
const HAS_OWN_LAYERS = /\.(onnx|nnet|pt2)(\.gz)?$/i;

const isOnnx = (file) => /\.onnx(\.gz)?$/i.test(file.name);
const isWeights = (file) => WEIGHTS_FILE.test(file.name);

// An ONNX file may give its weights any name, even one that ends in model.bin.
function modelsAmong(files) {
  const models = files.filter((file) => MODEL_FILE.test(file.name));
  return models.some(isOnnx) ? models.filter((file) => !/\.bin$/i.test(file.name)) : models;
}

function belongTogether(earlier, files, refusal) {
  if (earlier.length === 0) return false;
  if (earlier.every(isWeights)) return files.some(isOnnx) || files.every(isWeights);
  if (!earlier.some(isOnnx) || modelsAmong(earlier).length > 1 || files.some(isOnnx)) return false;
  const isAskedFor = (file) => refusal.includes(file.name) || earlier.some(({ name }) => name === file.name);
  const lacksWeights = /external|separate file/i.test(refusal) && modelsAmong(files).length === 0;
  return lacksWeights || files.every((file) => isWeights(file) || isAskedFor(file));
}

async function upload(files, form, { signal, say }) {
  const models = modelsAmong(files);
  if (models.length > 1) {
    const names = some(models.map(({ name }) => name));
    throw new Error(`These are ${models.length} models: ${names}. Choose one at a time.`);
  }
  const model = models[0] ?? files.find((file) => !isWeights(file));
  if (!model) throw new Error(`${files[0].name} holds external weights. Choose its ONNX file too.`);
  form.append("file", model);
  for (const file of files.filter((each) => each !== model)) form.append("data", file);
  const onProgress = (fraction) => say(`${fraction < 1 ? "Sending" : "Reading"} ${model.name}…`, fraction);
  const headers = { Prefer: "respond-async" };
  const sent = await call("models", { method: "POST", body: form, headers, signal, onProgress });
  // The stored record has the name of the first upload of these bytes.
  return usable({ ...(await onceRead(sent, { signal, say })), name: sent.name });
}

function usable(model) {
  if (model.status === "refused") throw new Error(`${model.name} was refused: ${model.error}`);
  return model;
}

function outputsOf({ outputs, classes }) {
  if (outputs?.kind === "values") return `${counted(outputs.count, "output")} and no classes`;
  if (outputs?.kind === "single") return `a single output, which is cut at ${outputs.threshold} to give a class`;
  if (outputs?.kind === "multi-label") return `${classes} outputs, each a label of its own`;
  return `${classes} classes${outputs?.labels ? ` (${some(outputs.labels, 10)})` : ""}`;
}

function describe(model) {
  if (model.status === "checking") return "waits for a worker to read it.";
  if (model.status === "refused") return "was refused.";
  const weights = Object.keys(model.data_sha256);
  const joined = weights.length > 0 ? ` Its weights are in ${some(weights, 3)}.` : "";
  if (model.open_shape) return `takes its size from the inputs.${joined}`;
  const reach = model.obstacles ? "It can only be sampled." : "Proofs can run on it.";
  return `takes inputs of ${shapeWords(model.input_shape)}, and has ${outputsOf(model)}. ${reach}${joined}`;
}

const fields = () => ({
  normalize: normalizeField("If training normalised the inputs outside the model. It comes after the noise."),
  architecture: architectureField({
    label: "Architecture",
    hint: "For a file of weights alone. The answer is about the network described here, so check its accuracy.",
    unset: "in the file",
    hasWeights: true,
  }),
  input_shape: textField({
    name: "input_shape",
    label: "Shape of one input",
    hint: "Without the batch axis, as in 3, 224, 224.",
    placeholder: "from the file or the inputs",
    parse: readSizes,
  }),
  decision: selectField({
    name: "decision",
    label: "The class is the one with",
    choices: [["", "the highest score"], ["argmin", "the lowest score"]],
  }),
  threshold: numberField({
    name: "threshold",
    label: "Threshold",
    hint: "Cuts a single output into two classes.",
    placeholder: "0.5 after a sigmoid, else 0",
  }),
  output: textField({ name: "output", label: "Output that holds the scores", placeholder: "the only one" }),
  fixed: fixedField(),
});

export const MODEL = {
  path: "models",
  title: "Model",
  hint: "Drop an ONNX, PyTorch or .nnet file, with any separate weights.",
  optionsTitle: "Model options",
  thing: "model",
  fields,
  belongTogether,
  upload,
  describe,
  nameOf: storedName,
  open: async (model, work) => usable({ ...(await onceRead(model, work)), name: model.name }),
  needless: (files, found) => [
    files.some((file) => HAS_OWN_LAYERS.test(file.name)) && "architecture",
    ["classes", "multi-label"].includes(found?.outputs?.kind) && "threshold",
    found?.outputs?.kind === "values" && "decision",
  ],
};
