// The control for the values of a model's further inputs, which carry no noise.

import { textField } from "../fields.js";
import { readValues } from "./controls.js";

function readValue(text) {
  if (/^(true|false)$/i.test(text)) return text.toLowerCase() === "true";
  const [, quoted] = text.match(/^["“'](.*)["”']$/) ?? [];
  return quoted ?? (/^\p{L}/u.test(text) ? text : readValues(text));
}

function readFixed(text) {
  const entries = text.split("\n").filter((line) => line.trim()).map((line) => {
    const [, name, value] = line.match(/^\s*([^=]*[^=\s])\s*=\s*(\S.*?)\s*$/) ?? [];
    if (!name) throw new Error(`Write "${line.trim()}" as a name, an equals sign and a value.`);
    return [name, readValue(value)];
  });
  const fixed = Object.fromEntries(entries);
  if (Object.keys(fixed).length < entries.length) throw new Error("Give each input only once.");
  return fixed;
}

export const fixedField = () =>
  textField({
    name: "fixed",
    label: "Further inputs, held fixed",
    hint: "One to a line. They get no noise, and the answer holds for these values alone.",
    placeholder: "mask = 1, 1, 1, 0\nstate = 0",
    lines: 2,
    parse: readFixed,
  });
