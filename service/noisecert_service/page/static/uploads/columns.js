// The controls that choose a file's inputs and labels, from its own columns or arrays where those are known.

import { element } from "../dom.js";
import { selectField, textField } from "../fields.js";
import { announceChange, grouped, smallButton } from "./controls.js";

const OTHER = "\0other";

// A number counts columns, unless a column has it as its name.
const columnOf = (text, names) => (/^-?\d+$/.test(text) && !names.includes(text) ? Number(text) : text);

export function labelsField() {
  let names = [];
  const label = "Labels";
  const chosen = selectField({ name: "labels", label, hint: "The column or array that holds them.", choices: [] });
  const typed = textField({
    label: "Name or number of the labels",
    hint: "0 is the first column and -1 the last. For one-hot columns, give the start that their names share.",
    parse: (text) => columnOf(text, names),
  });
  const read = () => (chosen.value === OTHER ? typed.value : chosen.value && JSON.parse(chosen.value));
  const field = grouped(chosen, typed.node, { read });
  // The file's names stay on offer after a refusal, which brings none.
  field.learn = (found) => {
    names = found?.names_in_file ?? names;
    const places = [["0", "the first column"], ["-1", "the last column"]];
    const kept = places.filter(([place]) => names.length === 0 || place === chosen.value);
    const own = names.map((name) => [JSON.stringify(name), name]);
    const before = chosen.value;
    const isLost = before && before !== OTHER && ![...kept, ...own].some(([value]) => value === before);
    if (isLost) own.push([before, JSON.parse(before)]);
    chosen.offer([["", "found by a name such as label or y"], ...kept, ...own, [OTHER, "another name or number"]]);
  };
  chosen.input.addEventListener("input", () => typed.show(chosen.value === OTHER));
  typed.show(false);
  field.learn();
  return field;
}

export function inputsField() {
  let names = [];
  let columns = [];
  function parse(text) {
    const parts = names.includes(text) ? [text] : text.split(text.includes("\n") ? "\n" : ",");
    return parts.map((part) => part.trim()).filter(Boolean).map((part) => columnOf(part, names));
  }
  const typed = textField({
    name: "inputs",
    label: "Columns or array of the inputs",
    hint: "In the model's order, by name or counted from 0.",
    placeholder: "all but the labels",
    lines: 2,
    parse,
  });
  const start = smallButton("Start from the present columns", () => {
    typed.set(columns.join(columns.some((name) => name.includes(",")) ? "\n" : ", "));
    typed.focus();
    announceChange(typed.input);
  });
  const field = grouped(typed, element("p", {}, start), { read: () => typed.value });
  field.learn = (found) => {
    names = found?.names_in_file ?? names;
    columns = found?.columns ?? columns;
    start.parentElement.hidden = columns.length === 0 || columns.includes("");
  };
  field.learn();
  return field;
}
