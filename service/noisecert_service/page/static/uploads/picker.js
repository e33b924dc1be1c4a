// The list from which a drop zone takes a stored model or data set.

import { call } from "../api.js";
import { element, fill, when } from "../dom.js";
import { optionWords } from "./words.js";

const MOST_OFFERED = 100;
const MOST_LETTERS = 70;

export const titleOf = (kind, stored, name = kind.nameOf(stored)) => name + (kind.othersOf?.(stored) ?? "");

function choiceOf(kind, stored) {
  const words = optionWords(stored.options);
  const options = words.length > MOST_LETTERS ? `${words.slice(0, MOST_LETTERS)}…` : words;
  const text = [titleOf(kind, stored), options, when(stored.created_at)].filter(Boolean).join(" · ");
  return element("option", { value: stored.id }, text);
}

export class StoredPicker {
  #chosen = "";

  constructor(kind, title, onPick) {
    this.kind = kind;
    this.node = element("select", { className: "picker", hidden: true });
    this.node.setAttribute("aria-label", `${title}: pick a stored ${kind.thing}`);
    this.node.addEventListener("change", (event) => {
      event.stopPropagation();
      onPick(this.node.value);
    });
  }

  mark(id = "") {
    this.#chosen = id;
    this.node.value = id;
    if (this.node.selectedIndex < 0) this.node.value = "";
  }

  // A list that cannot be had stays as it was. Files can still be chosen, and their upload reports the fault.
  async refresh() {
    const { path, thing } = this.kind;
    const page = await call(`${path}?limit=${MOST_OFFERED}`).catch(() => null);
    if (!page) return;
    const usable = page[path].filter((stored) => stored.status !== "refused");
    const older = page.total > MOST_OFFERED && element("option", { disabled: true }, "Older ones are under Stored");
    const prompt = element("option", { value: "" }, `Or pick a stored ${thing}`);
    fill(this.node, prompt, usable.map((stored) => choiceOf(this.kind, stored)), older);
    this.node.hidden = usable.length === 0;
    this.mark(this.#chosen);
  }
}
