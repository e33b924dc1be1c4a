// A place to drop files, which uploads them and says what was found.

import { call } from "./api.js";
import { element, errorLine, fill, notes, pause } from "./dom.js";
import { counted } from "./numbers.js";

const WEIGHTS = /[._]data$|\.bin$/i;
const shapeOf = (shape) => (shape.length > 1 ? `shape ${shape.join("×")}` : counted(shape[0] ?? 1, "value"));

function outputsOf({ outputs, classes }) {
  if (outputs?.kind === "values") return `${counted(outputs.count, "output")} and no classes`;
  if (outputs?.kind === "single") return `a single output, which is cut at ${outputs.threshold} to give a class`;
  if (outputs?.kind === "multi-label") return `${classes} outputs, each a label of its own`;
  const labels = outputs?.labels?.slice(0, 10).join(", ");
  return `${classes} classes${labels ? ` (${labels}${classes > 10 ? ", …" : ""})` : ""}`;
}

export const MODEL = {
  async upload(files, form) {
    const [model, ...data] = files.toSorted((a, b) => WEIGHTS.test(a.name) - WEIGHTS.test(b.name) || isModel(b) - isModel(a));
    form.append("file", model);
    for (const file of data) form.append("data", file);
    let found = await call("models", { method: "POST", body: form, headers: { Prefer: "respond-async" } });
    const { name } = found; // The stored record has the name of the first upload of these bytes.
    while (found.status === "checking") {
      await pause(0.2);
      found = await call(`models/${found.id}`);
    }
    if (found.status === "refused") throw new Error(`${model.name} was refused: ${found.error}`);
    return { ...found, name };
  },
  describe: (model) =>
    model.open_shape ? "takes its size from the inputs." :
    `takes inputs of ${shapeOf(model.input_shape)}, and has ${outputsOf(model)}. ` +
    (model.obstacles ? "It can only be sampled." : "Proofs can run on it."),
};

export const DATASET = {
  upload(files, form) {
    for (const file of files) form.append("file", file);
    return call("datasets", { method: "POST", body: form });
  },
  describe: (data) =>
    `has ${counted(data.count, "input")} of ${shapeOf(data.shape)}, ${data.has_labels ? "with" : "without"} labels.`,
};

const isModel = (file) => /\.(onnx|pt2?|pth)$/i.test(file.name);

export class DropZone {
  found = null;
  #files = [];
  #latest = Promise.resolve();

  constructor(node, kind, onChange = () => {}) {
    Object.assign(this, { kind, onChange, report: node.querySelector(".found"), options: node.querySelector(".options") });
    this.formErrors = node.closest("form").querySelector(":scope > .error");
    const picker = node.querySelector("[type=file]");
    picker.onchange = () => {
      this.take([...picker.files]);
      picker.value = "";
    };
    this.options.onchange = () => this.take(this.#files);
    node.ondragleave = () => node.classList.remove("over");
    node.ondragover = (event) => {
      event.preventDefault();
      node.classList.add("over");
    };
    node.ondrop = (event) => {
      event.preventDefault();
      node.classList.remove("over");
      this.take([...event.dataTransfer.files]);
    };
  }

  take(files) {
    if (!files.length) return;
    const form = new FormData();
    form.append("options", this.options.value.trim() || "{}");
    this.#show(files[0].name, this.kind.upload(files, form));
    this.#files = files;
  }

  // For what the server has already.
  adopt(name, finding) {
    this.#show(name, finding);
    this.#files = [];
  }

  async ready(complaint) {
    await this.#latest;
    if (!this.found) throw new Error(complaint);
    return this.found;
  }

  #show(name, finding) {
    const settle = (found, ...lines) => {
      this.found = found;
      fill(this.report, lines);
      this.onChange();
    };
    fill(this.formErrors);
    settle(null, element("p", {}, `Reading ${name}…`));
    const latest = (this.#latest = finding.then(
      (found) => {
        const line = element("p", {}, element("b", { className: "certified" }, name), " ", this.kind.describe(found));
        if (latest === this.#latest) settle(found, line, notes(found.notes));
      },
      (error) => latest === this.#latest && settle(null, errorLine(error.message)),
    ));
  }
}
