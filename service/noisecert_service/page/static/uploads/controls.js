// Controls that the options of models, inputs and training share.

import { element } from "../dom.js";
import { selectField, textField, valuesOf } from "../fields.js";
import { readList, readOneOrList, written } from "../typed.js";
import { CHOICES } from "./choices.js";

export const smallButton = (label, onclick, properties) =>
  element("button", { type: "button", className: "small", onclick, ...properties }, label);

// Tells those who listen that a button has changed a control.
export function announceChange(node) {
  for (const name of ["input", "change"]) node.dispatchEvent(new Event(name, { bubbles: true }));
}

// Makes several controls act as one field. Its errors and its focus go to `lead`.
export function grouped(lead, others, { read, write }) {
  const node = element("div", { className: "group" }, lead.node, others);
  node.addEventListener("input", () => lead.clearError());
  return {
    node,
    name: lead.name,
    get value() {
      return read();
    },
    set: write,
    show: (isShown) => (node.hidden = !isShown),
    showError: (message) => lead.showError(message),
    clearError: () => lead.clearError(),
    focus: () => lead.focus(),
  };
}

export const readSizes = (text) => readList(text.replace(/[x×*]/gi, " "), { whole: true });

export function readSizeOrSizes(text) {
  const sizes = readSizes(text);
  return sizes.length === 1 ? sizes[0] : sizes;
}

// Nested brackets are kept, since they say which axis a list runs along.
export function readValues(text, options) {
  if (!/^\[\s*\[/.test(text)) return readOneOrList(text, options);
  try {
    return JSON.parse(text);
  } catch {
    throw new Error("Close each bracket, and put commas between the numbers.");
  }
}

const writtenValues = (value) => (Array.isArray(value?.[0]) ? JSON.stringify(value) : written(value));

// Takes one number, or one for each channel or feature.
export const valuesField = ({ canBeZero, ...parts }) =>
  textField({ parse: (text) => readValues(text, { canBeZero }), format: writtenValues, ...parts });

export const isImageNet = ({ mean, std }) => `${mean} ${std}` === `${CHOICES.imagenet.mean} ${CHOICES.imagenet.std}`;

export function normalizeField(hint) {
  const choices = [["", "none"], ["imagenet", "as for ImageNet"], ["own", "by my own mean and std"]];
  const kind = selectField({ name: "normalize", label: "Normalisation", hint, choices });
  const parts = {
    mean: valuesField({ label: "Mean", placeholder: "0", hint: "One number, or one for each channel." }),
    std: valuesField({ label: "Standard deviation", placeholder: "1", canBeZero: false }),
  };
  function write(given) {
    kind.set(given && (isImageNet(given) ? "imagenet" : "own"));
    for (const [name, field] of Object.entries(parts)) {
      field.set(given?.[name]);
      field.show(Boolean(given));
    }
  }
  function read() {
    const values = valuesOf(parts);
    return Object.keys(values).length > 0 ? values : undefined;
  }
  kind.input.addEventListener("input", () => write({ imagenet: CHOICES.imagenet, own: {} }[kind.value]));
  for (const field of Object.values(parts)) field.input.addEventListener("input", () => kind.set("own"));
  write();
  return grouped(kind, element("div", { className: "side-by-side" }, parts.mean.node, parts.std.node), { read, write });
}
