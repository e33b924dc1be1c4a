// What a drop zone says: how far an upload is, or what was found and how it was read.

import { element, notes, warnings } from "../dom.js";
import { duration } from "../numbers.js";
import { titleOf } from "./picker.js";
import { optionWords } from "./words.js";

export function optionsLine(options, start = "Options: ") {
  const words = optionWords(options);
  return words && element("p", { className: "read-with" }, element("b", {}, start), `${words}.`);
}

export function foundLines(kind, found, name) {
  const line = element("p", {}, element("b", {}, titleOf(kind, found, name)), " ", kind.describe(found));
  return [line, optionsLine(found.options), warnings(found.warnings ?? []), notes(found.notes)];
}

// The words are announced when they change. The bar and the clock are not, since they change all the time.
export class Progress {
  #words = element("span");
  #clock = element("span", { ariaLive: "off" });
  #bar = element("progress", { hidden: true, ariaLabel: "Upload" });
  node = element("div", {}, element("p", {}, this.#words, this.#clock), this.#bar);

  say(words, fraction = null, waited = null) {
    if (this.#words.textContent !== words) this.#words.textContent = words;
    this.#clock.textContent = waited === null ? "" : ` The model has waited ${duration(waited)}.`;
    this.#bar.hidden = fraction === null || fraction === 1;
    this.#bar.value = fraction ?? 0;
  }
}
