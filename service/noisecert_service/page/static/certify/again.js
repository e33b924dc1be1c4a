// Fills the whole form from an earlier job.

import { call, send } from "../api.js";
import { element, fill, link } from "../dom.js";
import { reveal } from "../fields.js";
import { inputs, model, residuals } from "./files.js";
import { kept } from "./kept.js";
import { hasBoxes, offers } from "./offers.js";
import { at, entriesOf, isSame } from "./paths.js";
import { fields, isInRequest, steps, updateSteps } from "./request.js";

const notice = document.querySelector("#again");

// A seed may have more digits than a number holds in JavaScript.
async function readJob(id) {
  const text = await (await send(`jobs/${encodeURIComponent(id)}`)).text();
  const job = JSON.parse(text);
  if (job.request.seed > Number.MAX_SAFE_INTEGER) {
    const digits = JSON.parse(text, (name, value, { source }) => (name === "seed" ? source : value)).request.seed;
    job.request.seed = JSON.rawJSON(digits);
  }
  return job;
}

async function stored(route, id) {
  if (!id) return null;
  try {
    return await call(`${route}/${encodeURIComponent(id)}`);
  } catch (error) {
    if (error.status === 404) return null;
    throw error;
  }
}

// A place whose file is gone is emptied, so that the job never runs again on whatever was there.
function putFile(zone, found, name, complaint) {
  if (found) zone.use(found.id, name);
  else zone.adopt(name, Promise.reject(new Error(complaint)));
}

function whyNoInputs({ dataset, subject }) {
  const name = subject?.input_files[0] ? ` (${subject.input_files[0]})` : "";
  const why = dataset ? "are no longer stored" : "came with its request, and were not stored";
  const isSet = ([option, value]) => value !== null && value !== { divide_by: 1, subtract: 0 }[option];
  const options = Object.entries(subject?.input_options ?? {}).filter(isSet);
  const listed = options.map(([option, value]) => `${option} ${JSON.stringify(value).slice(0, 60)}`).join(", ");
  return `The job's inputs${name} ${why}. Choose them again.${listed && ` They were read with ${listed}.`}`;
}

// Gives the job's request without what its files bring, and without what a record adds.
function askedIn(job, data, errors) {
  const { model: _, ...request } = job.request;
  const { residuals: recorded, ...noise } = request.noise;
  if (noise.scale === ("relative" in noise || "shot" in noise ? 0 : 1)) delete noise.scale;
  if (errors) noise.residuals = { start: recorded.start, count: recorded.count < errors.count ? recorded.count : null };
  if (hasBoxes(data)) {
    delete noise.boxes;
    delete request.property;
  }
  return { ...request, noise, inputs: { start: job.dataset?.start || null, count: job.dataset?.count } };
}

const asVerdict = ({ method, q, epsilon, ...rest }) => ({ ...rest, methods: [method], q: [q], epsilon: [epsilon] });

// A field takes a value only if it gives the very same back.
function takes(field, value) {
  try {
    field.set(value);
    if (field.takesAnyValue || isSame(field.read(), value)) return true;
  } catch {
    // The value has a form that the field cannot write or read.
  }
  field.set(undefined);
  return false;
}

function fillSteps(request, found) {
  // The unsafe outputs of a VNN-LIB file stay beside its boxes, so that the server can compare both with the file.
  const hasControls = request.property?.kind in offers.kinds && !request.noise.boxes;
  const opened = ["noise", "noise.dropout", "noise.residuals", "inputs", ...(hasControls ? ["property"] : [])];
  const asked = new Map(entriesOf(request, opened).filter(([, value]) => value !== null && value !== undefined));
  kept.replace([]);
  for (const field of fields) field.set(undefined);
  for (const step of steps) step.choose?.(hasControls ? request : { ...request, property: undefined });
  const filled = fields.filter((field) => asked.has(field.name) && takes(field, asked.get(field.name)));
  fields.find((field) => field.name === "inputs.count").isChosen = true;
  updateSteps(found);

  const shown = filled.filter(isInRequest);
  const chosen = steps.flatMap((step) => step.entries?.() ?? []).map(([path]) => path);
  const placed = new Set([...shown.map((field) => field.name), ...chosen]);
  const isUsual = (path) => path !== "noise.scale" && isSame(asked.get(path), at(offers.defaults, path));
  kept.replace([...asked].filter(([path]) => !placed.has(path) && !isUsual(path)));
  for (const field of shown) if (!isUsual(field.name) && field.name !== "methods") reveal(field.node);
}

// A job that an earlier version stored does not say where its labels came from.
function aboutLabels({ has_labels: hadLabels, labels_in_request: wereInRequest }, data) {
  if (!wereInRequest && !(hadLabels && !data.has_labels)) return false;
  const start = wereInRequest ? "Its labels came with its request, so" : "If its labels came with its request,";
  const instead = data.has_labels ? "uses the data set's own, which may differ" : "has none";
  return element("b", {}, `${start} they are not stored, and this run ${instead}.`);
}

function say(id, ...remarks) {
  fill(notice, "The form is filled in from ", link(`#/jobs/${id}`, "an earlier job"), ". ", remarks);
}

export async function fillFromJob(id, signal) {
  const job = await readJob(id);
  if (job.kind === "train") throw new Error("It trained a model, which the form Train does.");
  if (job.kind === "bounds") job.request = asVerdict(job.request);
  const recorded = job.request.noise.residuals;
  const [found, data, errors] = await Promise.all([
    stored("models", job.request.model),
    stored("datasets", job.dataset?.dataset),
    stored("datasets", recorded?.dataset),
  ]);
  if (signal.aborted) return;

  const { model_name: modelName, input_files: names = [] } = job.subject ?? {};
  const lostModel = `The job's model${modelName ? ` (${modelName})` : ""} is no longer stored. Choose it again.`;
  putFile(model, found, modelName, lostModel);
  putFile(inputs, data, names[0], whyNoInputs(job));
  if (recorded) putFile(residuals, errors, null, "The job's recorded errors are not stored. Choose them again.");
  fillSteps(askedIn(job, data, errors), { model: found, data });
  say(
    job.id,
    job.kind === "bounds" && "That job found linear bounds. This form asks for a verdict with the same settings. ",
    kept.entries().length > 0 && "What has no control here is listed above the button. ",
    data && aboutLabels(job.subject ?? {}, data),
  );
}
