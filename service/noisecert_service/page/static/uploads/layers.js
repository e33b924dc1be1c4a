// The control for an architecture: a named network, or a list of layers with their settings.

import { element, fill } from "../dom.js";
import { FieldError, numberField, selectField, textField, valuesOf, wholeField } from "../fields.js";
import { CHOICES } from "./choices.js";
import { announceChange, grouped, readSizeOrSizes, smallButton } from "./controls.js";

const NETWORKS = {
  mlp: "dense layers with ReLUs",
  small: "2 convolutions",
  medium: "4 convolutions",
  large: "5 convolutions",
};
const RARE = ["name", "dilation", "groups", "eps"];

const windowField = (parts) =>
  textField({ parse: (text) => (text === "same" ? text : readSizeOrSizes(text)), ...parts });
const SETTING_FIELDS = {
  name: textField,
  features: wholeField,
  channels: wholeField,
  groups: wholeField,
  eps: numberField,
  slope: numberField,
};

function settingField({ name, usual, isRequired }, given, hasWeights) {
  const open = name === "stride" ? "the kernel" : hasWeights && !isRequired ? "from the file" : "";
  const make = SETTING_FIELDS[name] ?? windowField;
  const field = make({ label: name, placeholder: String(usual ?? open), required: isRequired && "Give its size." });
  field.set(given === usual ? undefined : given);
  return field;
}

class LayerRow {
  #fields = {};
  #settings = element("div", { className: "settings" });

  constructor(layer, hasWeights, buttons) {
    const choices = CHOICES.layers.map(({ type }) => [type, type]);
    this.type = selectField({ label: "Layer", choices, value: layer.type });
    this.type.input.addEventListener("input", () => this.#showSettings({}, hasWeights));
    const head = element("div", { className: "head" }, this.type.node, buttons);
    this.node = element("li", {}, head, this.#settings);
    this.#showSettings(layer, hasWeights);
  }

  get value() {
    return { type: this.type.value, ...valuesOf(this.#fields) };
  }

  #showSettings(layer, hasWeights) {
    const { settings } = CHOICES.layers.find(({ type }) => type === this.type.value);
    const offered = settings.filter(({ name }) => hasWeights || name !== "name");
    const entries = offered.map((each) => [each.name, settingField(each, layer[each.name], hasWeights)]);
    this.#fields = Object.fromEntries(entries);
    const usual = entries.filter(([name]) => !RARE.includes(name)).map(([, field]) => field.node);
    const rare = entries.filter(([name]) => RARE.includes(name)).map(([, field]) => field);
    const open = rare.some((field) => field.value !== undefined);
    const more = element("div", { className: "settings" }, rare.map((field) => field.node));
    fill(this.#settings, usual, rare.length > 0 && element("details", { open }, element("summary", {}, "More"), more));
  }
}

function likelyAfter(types) {
  if (["conv", "linear", "batch_norm"].includes(types.at(-1))) return "relu";
  return types.includes("conv") && !types.includes("flatten") ? "flatten" : "linear";
}

class LayerList {
  rows = [];
  #list = element("ol", { className: "layers" });
  #add = smallButton("Add a layer", () => this.#insert(this.rows.length));

  constructor(hasWeights) {
    this.hasWeights = hasWeights;
    this.node = element("div", {}, this.#list, this.#add);
  }

  set(layers) {
    this.rows = layers.map((layer) => this.#row(layer));
    fill(this.#list, this.rows.map((row) => row.node));
  }

  #row(layer) {
    const insert = smallButton("Insert above", () => this.#insert(this.rows.indexOf(row)));
    const remove = smallButton("Remove", () => this.#remove(row));
    const row = new LayerRow(layer, this.hasWeights, [insert, remove]);
    return row;
  }

  #insert(place) {
    const row = this.#row({ type: likelyAfter(this.rows.slice(0, place).map((each) => each.type.value)) });
    this.#list.insertBefore(row.node, this.rows[place]?.node ?? null);
    this.rows.splice(place, 0, row);
    row.type.focus();
    announceChange(this.node);
  }

  #remove(row) {
    this.rows = this.rows.filter((each) => each !== row);
    this.#add.focus();
    row.node.remove();
    announceChange(this.node);
  }
}

// With `hasWeights`, the layers are those of a file, whose tensors show their sizes.
export function architectureField({ label, hint, unset, hasWeights }) {
  const named = CHOICES.architectures.map((name) => [name, NETWORKS[name] ? `${name}: ${NETWORKS[name]}` : name]);
  const choices = [["", unset], ...named, ["layers", "a list of layers"]];
  const kind = selectField({ name: "architecture", label, hint, choices });
  const list = new LayerList(hasWeights);
  function showList() {
    list.node.hidden = kind.value !== "layers";
  }
  function write(given) {
    kind.set(Array.isArray(given) ? "layers" : given);
    list.set(Array.isArray(given) ? given : [{ type: "linear" }]);
    showList();
  }
  function read() {
    if (kind.value !== "layers") return kind.value;
    if (list.rows.length > 0) return list.rows.map((row) => row.value);
    kind.showError("Add at least one layer.");
    throw new FieldError(kind, "Add at least one layer.");
  }
  kind.input.addEventListener("input", showList);
  write();
  return Object.assign(grouped(kind, list.node, { read, write }), { kind });
}
