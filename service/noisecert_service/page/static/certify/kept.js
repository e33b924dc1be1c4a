// What an earlier job asked for that no control can show. It stays in the request, in plain sight, until it is removed.

import { element, fill } from "../dom.js";
import { isWithin } from "./paths.js";

const LONGEST_TEXT = 120;
const node = document.querySelector("#kept");
const values = new Map();

function abridged(value) {
  const text = typeof value === "string" ? value : JSON.stringify(value).replaceAll(/[,:]/g, "$& ");
  return text.length > LONGEST_TEXT ? `${text.slice(0, LONGEST_TEXT)}…` : text;
}

function line([path, value]) {
  const remove = element("button", { type: "button", className: "quiet", ariaLabel: `Remove ${path}` }, "Remove");
  remove.onclick = () => {
    values.delete(path);
    draw();
    (node.querySelector("button") ?? node.closest("form").querySelector(".primary")).focus();
    node.dispatchEvent(new Event("change", { bubbles: true }));
  };
  return element("li", {}, element("code", {}, path), ` ${abridged(value)} `, remove);
}

function draw() {
  node.hidden = values.size === 0;
  fill(node.querySelector("ul"), [...values].map(line));
}

export const kept = {
  entries: () => [...values],
  covers: (path) => [...values.keys()].some((outer) => isWithin(path, outer)),
  replace(entries) {
    values.clear();
    for (const [path, value] of entries) values.set(path, value);
    draw();
  },
};
