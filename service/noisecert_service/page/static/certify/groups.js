// A group of fields that can be folded away. Its title names what is set inside, so nothing applies out of sight.

import { disclosure, element, fill } from "../dom.js";

export const isApplied = (field) => !field.node.hidden && field.isFilled;

// Gives those of the names whose fields are shown and filled in.
export const namesApplied = (named) => Object.keys(named).filter((name) => isApplied(named[name]));

// `applied` gives a few words for each thing that is set.
export function fieldGroup(title, fields, applied) {
  const state = element("span", { className: "applied" });
  const node = disclosure([element("span", {}, title), state], fields.map((field) => field.node));
  function update() {
    const words = applied().join(", ");
    fill(state, words && ` (${words})`);
    node.hidden = fields.every((field) => field.node.hidden);
  }
  return { node, fields, update };
}
