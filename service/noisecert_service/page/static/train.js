// The form that starts a training run.

import { call } from "./api.js";
import { attempt, element, fill, link } from "./dom.js";
import { placeError, submitByButtonOnly, valuesOf } from "./fields.js";
import { counted } from "./numbers.js";
import { addView } from "./router.js";
import { fillFrom } from "./train/again.js";
import { basics, fields, network, noise, optimiser, tuning } from "./train/fields.js";
import { DATASET, DropZone } from "./uploads.js";

const form = document.querySelector("#train");
const errors = form.querySelector(":scope > .error");
const again = form.querySelector("#train-again");
const examples = new DropZone(form.querySelector("#examples"), DATASET, refresh, {
  title: "Training inputs, with labels",
  hint: "Drop a CSV, Excel, parquet or .npz file, or a folder or zip with a folder for each class.",
});
const validation = new DropZone(form.querySelector("#validation"), DATASET, refresh, {
  title: "Validation inputs, if you have some",
  hint: "Inputs with labels that training does not see. Give them the same options.",
});
const noValidation = form.querySelector("#no-validation");
// An earlier job may have used only a part of a data set.
let parts = {};
const folded = { network, noise, schedule: { ...tuning, ...optimiser } };
const placeOf = (name) => form.querySelector(`#train-${name}`);

const partOf = (role, { id }) => (parts[role]?.dataset === id ? parts[role] : { dataset: id });
const nameFor = ({ name }) => `${name.replace(/\.\w+(\.gz)?$/, "").slice(0, 150)}-${fields.method.value}.onnx`;

function sizeOf(role, found) {
  const { start = 0, count } = partOf(role, found);
  return Math.min(count ?? Infinity, found.count - start);
}

function partWords(role, { found }) {
  if (!found || sizeOf(role, found) === found.count) return "";
  const first = partOf(role, found).start;
  return ` As in that job, only ${counted(sizeOf(role, found), "input")} of ${found.name} count, from number ${first}.`;
}

function measureWords() {
  if (validation.found) {
    const inputs = counted(sizeOf("validation", validation.found), "input");
    const overlap = validation.found.id === examples.found?.id ? " That is the training data too." : "";
    return `Accuracy is measured on ${inputs} of ${validation.found.name}.${overlap}`;
  }
  return "Without validation inputs, accuracy is measured on up to 1,000 training inputs, so new inputs may do worse.";
}

function scalingWords() {
  const [own, other] = [examples, validation].map(({ found }) => found?.options);
  const differs = (name) => JSON.stringify(own[name]) !== JSON.stringify(other[name]);
  const areUnlike = own && other && ["divide_by", "subtract"].some(differs);
  return areUnlike && element("b", {}, " The two files are scaled differently, so check that their ranges agree.");
}

function isSet(field) {
  try {
    return !field.node.hidden && field.value !== undefined;
  } catch {
    return true;
  }
}

// A group's title counts what is set inside, so that nothing applies out of sight.
function showWhatIsSet() {
  for (const [name, group] of Object.entries(folded)) {
    const count = Object.values(group).filter(isSet).length;
    fill(placeOf(name).parentElement.querySelector(".applied"), count > 0 && ` (${counted(count, "setting")} given)`);
  }
}

function refresh() {
  const words = [measureWords(), partWords("dataset", examples), partWords("validation", validation)];
  fill(form.querySelector("#accuracy-basis"), words, scalingWords());
  noValidation.hidden = validation.isEmpty;
  fields.name.input.placeholder = examples.found ? nameFor(examples.found) : "after the training inputs";
  fields.hidden.show([undefined, "mlp"].includes(fields.architecture.kind.value));
  showWhatIsSet();
}

async function request() {
  const { "noise.scale": scale, "noise.clip": clip, ...values } = valuesOf(fields);
  const data = await examples.ready("Choose training inputs first.");
  const heldOut = !validation.isEmpty && (await validation.ready("Mend the validation inputs, or do without them."));
  return {
    name: nameFor(data),
    ...values,
    noise: { scale, clip },
    dataset: partOf("dataset", data),
    ...(heldOut && { validation: partOf("validation", heldOut) }),
  };
}

function showRefusal(error) {
  const [, place, complaint] = error.message.match(/^(\w+): (.*)$/s) ?? [];
  const isOfData = ["dataset", "inputs", "labels"].includes(place) || /, line \d+, /.test(error.message);
  const zone = place === "validation" ? validation : isOfData && examples;
  if (!zone) return placeError(error, fields, errors)?.focus();
  zone.showProblem((complaint ?? error.message).replace(/^labels: /, "").replace("needs them", "needs labels"));
  zone.focus();
}

async function start() {
  for (const zone of [examples, validation]) zone.clearProblem();
  for (const field of Object.values(fields)) field.clearError();
  try {
    const job = await call("train", { json: await request() });
    location.hash = `#/jobs/${job.id}`;
  } catch (error) {
    showRefusal(error);
  }
}

async function runAgain(id, signal) {
  try {
    const job = await call(`jobs/${encodeURIComponent(id)}`, { signal });
    if (job.kind !== "train") return location.replace(`#/?job=${job.id}`);
    fillFrom(job);
    parts = { dataset: job.request.dataset, validation: job.request.validation };
    examples.use(parts.dataset.dataset);
    if (parts.validation) validation.use(parts.validation.dataset);
    else validation.clear();
    fill(again, "Filled in from ", link(`#/jobs/${job.id}`, `the training of ${job.request.name}`), ".");
  } catch (error) {
    if (!signal.aborted) fill(again, error.status === 404 ? "That job has been removed." : error.message);
  }
  if (signal.aborted) return;
  form.inert = false;
  form.querySelector("h1").focus();
}

function open({ query, signal }) {
  fill(again);
  // Until it is filled, the form holds another run than the one that the user came for.
  form.inert = query.has("job");
  if (query.has("job")) runAgain(query.get("job"), signal);
  if (query.has("dataset")) {
    parts = {};
    examples.use(query.get("dataset"));
  }
}

for (const [name, group] of Object.entries({ basics, ...folded })) {
  fill(placeOf(name), Object.values(group).map((field) => field.node));
}
for (const name of Object.keys(folded)) {
  const title = placeOf(name).previousElementSibling;
  fill(title, element("span", {}, title.textContent), element("span", { className: "applied" }));
}
noValidation.onclick = () => {
  validation.clear();
  validation.focus();
};
form.addEventListener("change", refresh);
form.onsubmit = (event) => {
  event.preventDefault();
  attempt(form.querySelector(".primary"), errors, start);
};
submitByButtonOnly(form);
refresh();
addView("#/train", { title: "Train", node: form, open });
