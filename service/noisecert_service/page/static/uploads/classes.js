// The control for the names of a model's classes, which are typed or read from a file.

import { element, fill } from "../dom.js";
import { textField } from "../fields.js";
import { CHOICES } from "./choices.js";
import { announceChange, grouped, smallButton } from "./controls.js";
import { fileButton } from "./files.js";

// These are the forms that the library reads from a text file.
function namesInLines(text) {
  const names = text.trimEnd().split(/\r\n?|\n/).map((line) => line.trim());
  if (names.includes("")) {
    throw new Error(`Line ${names.indexOf("") + 1} is empty, so the numbers of the classes are unclear.`);
  }
  const numbered = names.map((name, place) => name.match(new RegExp(`^${place}[\\s:,]+(.+)$`)));
  if (numbered.every(Boolean)) return numbered.map(([, name]) => name);
  return names.map((name) => name.replace(/^(n\d{8})\s+(.+)$/, "$2, $1"));
}

function readJson(text) {
  try {
    return JSON.parse(text);
  } catch {
    throw new Error("This looks like JSON, but cannot be read as that. Put one name on each line.");
  }
}

const looksLikeJson = (text) => /^\s*(\{|\[\s*["'])/.test(text);

function readTyped(text) {
  if (looksLikeJson(text)) return readJson(text);
  const names = text.includes("\n") ? namesInLines(text) : text.split(",").map((name) => name.trim());
  if (names.includes("")) throw new Error("A name is missing beside a comma.");
  const pairs = names.map((name) => name.match(/^(.+?)\s*=\s*(\d+)$/));
  if (!pairs.some(Boolean)) return names;
  if (!pairs.every(Boolean)) throw new Error("Give a number to every name, or to none.");
  const numbers = Object.fromEntries(pairs.map(([, name, number]) => [name, Number(number)]));
  if (Object.keys(numbers).length < pairs.length) throw new Error("Give each name only once.");
  return numbers;
}

async function readFile(file) {
  if (file.size > CHOICES.mostClassFileBytes) throw new Error("It is too large for a list of classes.");
  const text = await file.text();
  if (!text.trim() || /[\0\uFFFD]/.test(text)) throw new Error("It holds no UTF-8 text. Save it as that.");
  return /\.json$/i.test(file.name) || looksLikeJson(text) ? readJson(text) : namesInLines(text);
}

export function classesField() {
  const typed = textField({
    name: "classes",
    label: "Class names",
    hint: "All of them in the model's order, as in cat, dog. Or some with their numbers, as in tabby = 281.",
    lines: 2,
    parse: readTyped,
  });
  const fromFile = element("span");
  const picker = fileButton("Read them from a file", {}, async ([file]) => {
    try {
      hold(await readFile(file), file.name);
    } catch (error) {
      typed.showError(`${file.name}: ${error.message}`);
    }
  });
  picker.className = "small";
  let held;
  function hold(classes, name) {
    held = classes;
    typed.set();
    const forget = smallButton("Forget it", () => {
      hold();
      typed.focus();
    });
    fill(fromFile, name && [element("small", {}, `From ${name} `), forget]);
    announceChange(fromFile);
  }
  typed.input.addEventListener("input", () => {
    held = undefined;
    fill(fromFile);
  });
  return grouped(typed, element("p", { className: "row" }, picker, fromFile), { read: () => held ?? typed.value });
}
