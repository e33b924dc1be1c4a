// The disclosure that holds a drop zone's options.

import { element } from "../dom.js";
import { sentence, valuesOf } from "../fields.js";

// A click that took the focus away must land before the page moves under it.
const SETTLING_MS = 400;

function isEmpty(field) {
  try {
    return field.value === undefined;
  } catch {
    return false;
  }
}

// Words such as "inputs" and "output" name an option only after the word "option", or as the place of an error.
function placeOfMention(message, name) {
  const mentions = [`\\boptions? (\\w+ and )?${name}\\b`, `^options: ${name}\\b`, `refused: ${name}\\b`];
  if (/_|^(architecture|normalize|subtract|interpolation)$/.test(name)) mentions.push(`\\b${name}\\b`);
  if (name === "architecture") mentions.push("Strides and padding");
  return message.search(new RegExp(mentions.join("|")));
}

// Leaves out what only the API and the command line need.
export function plainly(message) {
  const asides = /^(options|inputs|model): | \(--[^)]* on the command line\)|, as (in )?\{".*?\}+/g;
  const shorter = message.replace(asides, "").replace(/a list such as \[.*?\]/, "a list of layers");
  return sentence(shorter.replace(/send (.+) with it as data, or keep .* beside the model/, "choose $1 too"));
}

export class OptionsPanel {
  #blamed = null;

  // Each reading sends the files, so options are applied together: by the button, by Enter, or on leaving them.
  constructor(kind, { onEdit, onDone }) {
    this.fields = kind.fields();
    const apply = element("button", { type: "button", onclick: () => onDone(true) }, "Apply");
    this.applyLine = element("p", { className: "apply", hidden: true }, apply);
    const controls = Object.values(this.fields).map((field) => field.node);
    const summary = element("summary", {}, kind.optionsTitle);
    this.node = element("details", { className: "options" }, summary, controls, this.applyLine);
    this.node.addEventListener("input", () => {
      this.applyLine.classList.add("pending");
      onEdit();
    });
    this.node.addEventListener("keydown", (event) => {
      if (event.key !== "Enter" || !event.target.matches("input:not([type=file])")) return;
      event.preventDefault();
      onDone(true);
    });
    const finishIfLeft = () => this.node.isConnected && !this.node.contains(document.activeElement) && onDone(false);
    this.node.addEventListener("focusout", () => setTimeout(finishIfLeft, SETTLING_MS));
  }

  get values() {
    return valuesOf(this.fields);
  }

  // A control that holds a value is never hidden.
  suit(needless, found) {
    for (const [name, field] of Object.entries(this.fields)) {
      field.learn?.(found);
      field.show(!needless.includes(name) || !isEmpty(field));
    }
  }

  // Shows a refusal at the first option that it names, and gives that control. Until the files have been read,
  // only their names say which controls apply, so a hidden one may be needed after all.
  blame(message, areFilesRead) {
    this.forgive();
    const offered = Object.entries(this.fields).filter(([, field]) => !(areFilesRead && field.node.hidden));
    const mentions = offered.map(([name, field]) => [placeOfMention(message, name), field]);
    const [first] = mentions.filter(([place]) => place >= 0).toSorted(([a], [b]) => a - b);
    this.#blamed = first?.[1] ?? null;
    this.#blamed?.show(true);
    this.#blamed?.showError(plainly(message));
    return this.#blamed;
  }

  forgive() {
    this.#blamed?.clearError();
    this.#blamed = null;
  }
}
