// A field in which some of a model's classes are ticked, by their names where those are known.

import { element, fill } from "../dom.js";
import { Field, Missing } from "../fields.js";
import { isSame } from "./paths.js";

// Gives each class's value in a request, and its text.
function classesOf({ model, data }) {
  if (model?.outputs?.labels) return model.outputs.labels.map((label) => [label, label]);
  const named = Object.entries(data?.classes ?? {});
  const areTheModels = !data?.classes_are_sorted || named.length === model?.classes;
  const names = new Map(areTheModels ? named.map(([name, number]) => [number, name]) : []);
  const hasName = (number) => names.has(number) && names.get(number) !== String(number);
  const text = (number) => (hasName(number) ? `${names.get(number)} (${number})` : String(number));
  return Array.from({ length: model?.classes ?? 0 }, (_, number) => [number, text(number)]);
}

export function classesField(parts) {
  const list = element("div", { className: "ticks" });
  const input = element("fieldset");
  let offered = [];
  let boxes = new Map();
  const ticked = () => [...boxes].filter(([, box]) => box.checked).map(([value]) => value);

  // A number is a class's position, unless one of the model's own labels is a number too.
  function meantBy(value) {
    const byName = offered.find(([each]) => String(each) === String(value));
    const hasNumbers = offered.some(([each]) => /^-?\d+$/.test(each));
    return (byName ?? (hasNumbers ? undefined : offered[value]))?.[0] ?? value;
  }

  // A ticked class that the model lacks stays, so that the server can say so.
  function write(values = []) {
    const chosen = new Set(values.map(meantBy));
    const texts = new Map([...[...chosen].map((value) => [value, String(value)]), ...offered]);
    const all = new Set([...offered.map(([value]) => value), ...chosen]);
    const boxFor = (value) => element("input", { type: "checkbox", checked: chosen.has(value) });
    boxes = new Map([...all].map((value) => [value, boxFor(value)]));
    const lines = [...boxes].map(([value, box]) => element("label", { className: "choice" }, box, texts.get(value)));
    fill(list, lines, !lines.length && element("small", {}, "The model's classes show here."));
  }

  function read() {
    if (!ticked().length) throw new Missing("Tick the classes that are allowed.");
    return ticked();
  }

  const layout = (label) => fill(input, element("legend", {}, label), list);
  const field = new Field({ ...parts, input, layout, read, write });
  // Any list of classes can be shown, though perhaps in another order or by other names.
  field.takesAnyValue = true;
  field.offerClasses = (context) => {
    const classes = classesOf(context);
    if (isSame(classes, offered)) return;
    offered = classes;
    write(ticked());
  };
  write();
  return field;
}
