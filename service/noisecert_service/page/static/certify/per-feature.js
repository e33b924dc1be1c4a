// A field that takes one value for all features, or a list. For a table it also takes a value for each named column.

import { element, fill } from "../dom.js";
import { Field } from "../fields.js";
import { readOneOrList, written } from "../typed.js";

const MOST_COLUMNS = 300;
const isByName = (value) => typeof value === "object" && !Array.isArray(value);
const textBox = (properties) => element("input", { autocomplete: "off", spellcheck: false, ...properties });

// `empty` says what an empty column gets. `join` turns the columns' values into the request's, and `split` undoes it.
export function perFeatureField({ parse = readOneOrList, format = written, placeholder = "", empty, ...rest }) {
  const { join = (byName) => byName, split = (value) => value, ...parts } = rest;
  const forAll = textBox({ placeholder });
  const grid = element("div", { className: "by-column", hidden: true });
  const toggle = element("button", { type: "button", className: "quiet", hidden: true });
  const input = element("fieldset");
  let columns = [];
  let boxes = new Map();

  const typed = () => [...boxes].map(([name, box]) => [name, box.value.trim()]).filter(([, text]) => text);

  // A column that has a value stays, even if the inputs lack it, so that the server can say so.
  function layOut(texts) {
    const names = new Set([...columns, ...texts.keys()]);
    boxes = new Map([...names].map((name) => [name, textBox({ placeholder: empty, value: texts.get(name) ?? "" })]));
    fill(grid, [...boxes].map(([name, box]) => element("label", {}, element("span", {}, name), box)));
    switchTo(!grid.hidden && boxes.size > 0);
  }

  function switchTo(isByColumn) {
    grid.hidden = !isByColumn;
    forAll.hidden = isByColumn;
    toggle.hidden = boxes.size === 0;
    toggle.textContent = isByColumn ? "Give one for all columns" : "Give one for each column";
  }

  function readColumn([name, text]) {
    try {
      return [name, parse(text)];
    } catch (error) {
      throw new Error(`${name}: ${error.message}`);
    }
  }

  function read() {
    if (grid.hidden) return forAll.value.trim() ? parse(forAll.value) : undefined;
    return typed().length ? join(Object.fromEntries(typed().map(readColumn))) : undefined;
  }

  function write(value) {
    const parted = value === undefined ? undefined : split(value);
    const byName = isByName(parted) ? Object.entries(parted) : [];
    forAll.value = parted === undefined || byName.length ? "" : format(parted);
    layOut(new Map(byName.map(([name, each]) => [name, format(each)])));
    switchTo(byName.length > 0);
  }

  const layout = (label) => fill(input, element("legend", {}, label), forAll, grid);
  const field = new Field({ ...parts, input, layout, read, write });
  forAll.ariaLabel = parts.label;
  forAll.setAttribute("aria-describedby", input.getAttribute("aria-describedby"));
  field.node.append(toggle);
  toggle.onclick = () => {
    switchTo(grid.hidden);
    field.focus();
    input.dispatchEvent(new Event("input", { bubbles: true }));
  };
  field.offerColumns = (names) => {
    const offered = names.length > MOST_COLUMNS ? [] : names;
    if (offered.join("\n") === columns.join("\n")) return;
    columns = offered;
    layOut(new Map(typed()));
  };
  return field;
}
