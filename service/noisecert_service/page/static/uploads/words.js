// Puts stored models and data sets, and the options that they were read with, into words.

import { counted } from "../numbers.js";
import { isImageNet } from "./controls.js";

const MOST_LISTED = 6;

export const shapeWords = (shape) => (shape.length > 1 ? `shape ${shape.join("×")}` : counted(shape[0] ?? 1, "value"));

export function some(value, most = MOST_LISTED) {
  const all = [value].flat(Infinity);
  const more = all.length > most ? ` and ${(all.length - most).toLocaleString("en")} more` : "";
  return all.slice(0, most).join(", ") + more;
}

// The same content may have been uploaded under several names.
export const storedName = ({ name, names }) => (names.length > 1 ? names.slice(0, 3).join(" or ") : name).slice(0, 200);

const sides = (size) => [size].flat().join("×");
const columnWords = (column) => (typeof column === "number" ? `column ${column}` : column);
const assignments = (values) => Object.entries(values).map(([name, value]) => `${name} = ${some(value)}`);

function layerWords({ type, stride, padding }) {
  const settings = [stride && stride !== 1 && `stride ${sides(stride)}`, padding && `padding ${sides(padding)}`];
  return settings.some(Boolean) ? `${type} (${settings.filter(Boolean).join(", ")})` : type;
}

function classWords(classes) {
  if (Array.isArray(classes)) return `classes ${some(classes, 4)}`;
  const areNumbered = Object.values(classes).every(Number.isInteger);
  return areNumbered ? `classes ${some(assignments(classes), 4)}` : "classes from a file";
}

function normalizeWords({ mean = 0, std = 1 }) {
  if (isImageNet({ mean, std })) return "normalised as for ImageNet";
  return `normalised by mean ${some(mean)} and std ${some(std)}`;
}

// Each gives nothing for its option's default.
const OPTION_WORDS = {
  resize: (size) => `resized to ${sides(size)}`,
  interpolation: (filter) => `${filter} interpolation`,
  crop: (size) => `cropped to ${sides(size)}`,
  divide_by: (divisor) => `divided by ${some(divisor)}`,
  subtract: (offset) => offset !== 0 && `${some(offset)} subtracted`,
  sheet: (sheet) => `sheet ${sheet}`,
  labels: (column) => `labels from ${columnWords(column)}`,
  inputs: (columns) => `inputs from ${some(columns.map(columnWords))}`,
  classes: classWords,
  channels: (place) => `channels ${place}`,
  header: (hasHeader) => (hasHeader ? "a header row" : "no header row"),
  decimal: (mark) => (mark === "," ? "decimal commas" : "decimal points"),
  normalize: normalizeWords,
  architecture: (layers) => `architecture ${Array.isArray(layers) ? some(layers.map(layerWords), 30) : layers}`,
  input_shape: (shape) => `input shape ${sides(shape)}`,
  decision: (decision) => decision === "argmin" && "the lowest score wins",
  threshold: (threshold) => `threshold ${threshold}`,
  output: (output) => `the output ${output}`,
  fixed: (values) => `fixed ${assignments(values).join("; ")}`,
};

// An option that has no words here is still shown, under its own name.
export function optionWords(options) {
  const names = new Set([...Object.keys(OPTION_WORDS), ...Object.keys(options)]);
  const given = [...names].filter((name) => (options[name] ?? null) !== null);
  const words = given.map((name) => OPTION_WORDS[name]?.(options[name]) ?? `${name} ${JSON.stringify(options[name])}`);
  return words.filter(Boolean).join("; ");
}
