// The view of stored models and data sets, and of the room that they take.

import { call, send } from "./api.js";
import { confirmingButton, disclosure, element, errorLine, fill, link, warnings, when } from "./dom.js";
import { counted } from "./numbers.js";
import { addView } from "./router.js";
import { DATASET, MODEL } from "./uploads.js";
import { titleOf } from "./uploads/picker.js";
import { optionsLine } from "./uploads/report.js";

const A_PAGE = 20;
const UNITS = Object.entries({ TiB: 2 ** 40, GiB: 2 ** 30, MiB: 2 ** 20, KiB: 2 ** 10 });
const view = document.querySelector("#stored");
const storage = view.querySelector("#storage");

function amount(bytes) {
  const [name, size] = UNITS.find(([, each]) => bytes >= each) ?? [];
  return name ? `${(bytes / size).toFixed(1)} ${name}` : counted(bytes, "byte");
}

async function showStorage() {
  try {
    const use = await call("storage");
    const quota = use.quota_bytes ? ` of your quota of ${amount(use.quota_bytes)}` : "";
    const uploads = `${counted(use.models, "model")}, ${counted(use.datasets, "data set")}`;
    fill(storage, `${uploads} and ${counted(use.jobs, "job")} take ${amount(use.used_bytes)}${quota}.`);
  } catch (error) {
    fill(storage, element("span", { className: "error" }, error.message));
  }
}

class StoredList {
  #offset = 0;
  #content = element("div");
  #errors = errorLine();

  // `usesOf` gives the links that put a stored thing on a form.
  constructor(node, kind, usesOf) {
    Object.assign(this, { kind, usesOf, heading: node.querySelector("h2") });
    node.append(this.#errors, this.#content);
  }

  async show(offset = this.#offset) {
    const { path, thing } = this.kind;
    try {
      const page = await call(`${path}?offset=${offset}&limit=${A_PAGE}`);
      if (offset > 0 && page[path].length === 0) return await this.show(offset - A_PAGE);
      this.#offset = offset;
      const entries = page[path].map((stored) => this.#entry(stored));
      const none = element("p", {}, `There are none yet. Each ${thing} that you upload is kept here.`);
      const turns = [
        offset > 0 && this.#turn("Newer", offset - A_PAGE),
        offset + A_PAGE < page.total && this.#turn("Older", offset + A_PAGE),
      ];
      const list = entries.length > 0 ? element("ul", { className: "stored" }, entries) : none;
      fill(this.#content, list, turns.some(Boolean) && element("p", { className: "row" }, turns));
      fill(this.#errors);
    } catch (error) {
      fill(this.#errors, `${error.message} `, this.#turn("Try again", offset));
    }
  }

  #turn(label, offset) {
    const onclick = () => {
      this.heading.focus();
      return Promise.all([this.show(offset), showStorage()]);
    };
    return element("button", { type: "button", onclick }, label);
  }

  #entry(stored) {
    const title = titleOf(this.kind, stored);
    const errors = errorLine();
    const remove = confirmingButton("Remove", `Remove ${title}? Its jobs stay.`, errors, () => this.#remove(stored));
    const about = element("p", {}, element("b", {}, title), " ", this.kind.describe(stored));
    const time = element("small", {}, when(stored.created_at));
    const actions = element("div", { className: "row" }, this.usesOf(stored), remove, time);
    const cause = stored.error && disclosure("Why", element("p", {}, stored.error));
    const doubts = warnings(stored.warnings ?? []);
    return element("li", {}, about, cause, optionsLine(stored.options), doubts, actions, errors);
  }

  async #remove({ id }) {
    try {
      await send(`${this.kind.path}/${id}`, { method: "DELETE" });
    } catch (error) {
      if (error.status !== 404) throw error;
    }
    dispatchEvent(new CustomEvent("stored-removed", { detail: id }));
    await Promise.all([this.show(), showStorage()]);
    this.heading.focus();
  }
}

const usesOfModel = ({ id, status }) => status !== "refused" && link(`#/?model=${id}`, "Certify it");
const usesOfDataset = ({ id, has_labels: hasLabels }) => [
  link(`#/?dataset=${id}`, "Certify on it"),
  hasLabels && link(`#/train?dataset=${id}`, "Train on it"),
];
const lists = [
  new StoredList(view.querySelector("#stored-models"), MODEL, usesOfModel),
  new StoredList(view.querySelector("#stored-datasets"), DATASET, usesOfDataset),
];

function open() {
  showStorage();
  for (const list of lists) list.show(0);
}

addView("#/stored", { title: "Stored models and data sets", node: view, open });
