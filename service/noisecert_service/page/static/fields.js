// Controls with a label, a hint and a place for their error. A field's `name` is its path in the request.

import { element, fill } from "./dom.js";
import { readList, readNumber, readWhole, written } from "./typed.js";

let made = 0;

// An error that belongs to a field.
export class FieldError extends Error {
  constructor(field, message, isMissing = false) {
    super(message);
    Object.assign(this, { field, isMissing });
  }
}

// A field that must be filled in is not marked before the user has had a turn at it.
export class Missing extends Error {}

// Opens the disclosures that hide a node.
export function reveal(node) {
  for (let box = node.closest("details"); box; box = box.parentElement.closest("details")) box.open = true;
}

export class Field {
  // Whether the user gave the value, or else the form did.
  isChosen = false;

  // `layout` puts the label's text and the control together. `read` and `write` turn the control into a value and back.
  constructor({ name, label, hint, input, layout, read, write }) {
    const id = `field-${++made}`;
    Object.assign(this, { name, input, read, write });
    this.label = element("span", {}, label);
    this.hint = element("small", { id: `${id}-hint`, className: "hint" }, hint);
    this.error = element("p", { id: `${id}-error`, className: "error", role: "alert" });
    this.node = element("div", { className: "field" }, layout(this.label), this.hint, this.error);
    if (name) this.node.dataset.field = name;
    input.setAttribute("aria-describedby", `${this.error.id} ${this.hint.id}`);
    this.node.addEventListener("input", () => {
      this.isChosen = true;
      this.clearError();
    });
    this.node.addEventListener("change", () => this.#check());
  }

  // Is undefined for an empty field. Text that cannot be read is marked, and throws a FieldError.
  get value() {
    try {
      return this.read();
    } catch (error) {
      if (!(error instanceof Missing)) this.showError(error.message);
      throw new FieldError(this, error.message, error instanceof Missing);
    }
  }

  get isFilled() {
    try {
      return ![undefined, false].includes(this.read());
    } catch (error) {
      return !(error instanceof Missing);
    }
  }

  // Undefined or null brings back what the field started with.
  set(value) {
    this.write(value ?? undefined);
    this.isChosen = value !== undefined && value !== null;
    this.clearError();
  }

  suggest(value) {
    if (!this.isChosen) this.write(value);
  }

  show(isShown) {
    this.node.hidden = !isShown;
  }

  showError(message) {
    if (this.error.textContent !== message) fill(this.error, message);
    this.input.setAttribute("aria-invalid", "true");
    reveal(this.node);
  }

  clearError() {
    fill(this.error);
    this.input.removeAttribute("aria-invalid");
  }

  focus() {
    reveal(this.node);
    const inner = this.input.querySelector("input:checked") ?? this.input.querySelector("input:not([hidden])");
    (inner ?? this.input).focus();
  }

  #check() {
    try {
      this.read();
    } catch (error) {
      this.showError(error.message);
    }
  }
}

// `parse` reads the text, and `check` may give a complaint about the value. `required` is the complaint about no text.
export function textField({ value, placeholder = "", parse = String, format = written, check, required, ...rest }) {
  const { lines, inputMode = "text", ...parts } = rest;
  const input = element(lines ? "textarea" : "input", { placeholder, inputMode, spellcheck: false });
  Object.assign(input, { autocomplete: "off", autocapitalize: "off" }, lines && { rows: lines });
  function read() {
    const text = input.value.trim();
    if (!text && required) throw new Missing(required);
    if (!text) return undefined;
    const parsed = parse(text);
    const complaint = check?.(parsed);
    if (complaint) throw new Error(complaint);
    return parsed;
  }
  function write(given = value) {
    input.value = given === undefined ? "" : format(given);
  }
  write();
  return new Field({ ...parts, input, read, write, layout: (label) => element("label", {}, label, input) });
}

export const numberField = ({ percent, ...rest }) =>
  textField({ parse: (text) => readNumber(text, { percent }), ...rest });

export const listField = ({ percent, canBeZero, count, whole, ...rest }) =>
  textField({ parse: (text) => readList(text, { percent, canBeZero, count, whole }), ...rest });

export const wholeField = ({ least = 1, ...rest }) =>
  textField({
    parse: readWhole,
    inputMode: "numeric",
    check: (value) => value < least && `Give a whole number of at least ${least}.`,
    ...rest,
  });

// `choices` are pairs of a value and its text. The value "" reads as undefined. `offer` replaces the choices.
export function selectField({ choices, value, ...parts }) {
  const input = element("select");
  function write(given = value) {
    input.value = given ?? "";
    if (input.selectedIndex < 0) input.selectedIndex = 0;
  }
  const layout = (label) => element("label", {}, label, input);
  const field = new Field({ ...parts, input, read: () => input.value || undefined, write, layout });
  field.offer = (offered) => {
    const before = input.value || undefined;
    fill(input, offered.map(([each, text]) => element("option", { value: each }, text)));
    write(before);
  };
  field.offer(choices);
  return field;
}

export function radioField({ choices, value = choices[0][0], ...parts }) {
  const group = `group-${++made}`;
  const buttons = choices.map(([each]) => element("input", { type: "radio", name: group, value: each }));
  const lines = choices.map(([, text], at) => element("label", { className: "choice" }, buttons[at], text));
  const input = element("fieldset", { role: "radiogroup" });
  function write(given = value) {
    for (const button of buttons) button.checked = button.value === given;
  }
  write();
  const read = () => buttons.find((button) => button.checked)?.value;
  const layout = (label) => fill(input, element("legend", {}, label), lines);
  return new Field({ ...parts, input, read, write, layout });
}

export function checkField({ value = false, ...parts }) {
  const input = element("input", { type: "checkbox", checked: value });
  function write(given = value) {
    input.checked = given;
  }
  const layout = (label) => element("label", { className: "choice" }, input, label);
  return new Field({ ...parts, input, read: () => input.checked, write, layout });
}

// Gives the values of the fields that are shown and filled in, under the keys that the fields have in this object.
export function valuesOf(fields) {
  const shown = Object.entries(fields).filter(([, field]) => !field.node.hidden);
  const values = shown.map(([key, field]) => [key, field.value]);
  return Object.fromEntries(values.filter(([, value]) => value !== undefined));
}

export function sentence(text) {
  const capitalised = /^[a-z]+ /.test(text) ? text[0].toUpperCase() + text.slice(1) : text;
  return /[.?]$/.test(text) ? capitalised : `${capitalised}.`;
}

// Shows a refusal such as "noise.clip: …" at the field that it names, and any other in `elsewhere`. Gives that field.
export function placeError(error, fields, elsewhere) {
  if (error instanceof FieldError) {
    error.field.showError(error.message);
    return error.field;
  }
  const [, path = "", complaint] = error.message.match(/^([\w.[\]-]+): (.*)$/s) ?? [];
  const isNamed = ({ name }) => name && (path === name || path.startsWith(`${name}.`) || path.startsWith(`${name}[`));
  const shown = Object.values(fields).filter((field) => isNamed(field) && !field.node.closest("form [hidden]"));
  const [field] = shown.toSorted((a, b) => b.name.length - a.name.length);
  if (field) field.showError(sentence(complaint));
  else fill(elsewhere, sentence(error.message));
  return field;
}

// Enter in a field only ends the typing. A job starts from its button alone.
export function submitByButtonOnly(form) {
  form.addEventListener("keydown", (event) => {
    if (event.key !== "Enter" || !event.target.matches("input:not([type=file]), select")) return;
    if (event.target.matches("input")) event.preventDefault();
    event.target.dispatchEvent(new Event("change", { bubbles: true }));
  });
}
