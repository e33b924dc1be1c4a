// Keeps the form's steps in line with each other, and reads the request from them.

import { FieldError, placeError, sentence } from "../fields.js";
import { complaintsAbout, inputs, model, residuals } from "./files.js";
import { kept } from "./kept.js";
import { epsilon, needsResiduals, noiseStep } from "./noise.js";
import { assembled, isWithin } from "./paths.js";
import { propertyStep } from "./property.js";
import { questionStep, searchesForSize, suggestQuestion } from "./question.js";

export const steps = [noiseStep, questionStep, propertyStep];
export const fields = steps.flatMap((step) => step.fields);

// Shows the fields that apply. A value that is kept from an earlier job takes its field's place.
export function updateSteps(found = { model: model.found, data: inputs.found }) {
  suggestQuestion(found.data);
  const context = { ...found, searchesForSize: searchesForSize(), keeps: kept.covers };
  for (const step of steps) step.update(context);
  for (const field of fields) if (field.name && kept.covers(field.name)) field.show(false);
  for (const group of steps.flatMap((step) => step.groups)) group.update();
  document.querySelector("#residuals").hidden = !needsResiduals();
}

// The size of a preview is no part of a search for the largest size.
export const isInRequest = (field) => field.name && !field.node.hidden && !(field === epsilon && searchesForSize());

function entriesOfFields(some) {
  const entries = some.filter(isInRequest).map((field) => [field.name, field.value]);
  return entries.filter(([, value]) => value !== undefined && value !== false);
}

function recordedErrors() {
  if (!needsResiduals()) return [];
  const complaint = "Choose the errors that you recorded.";
  if (!residuals.found) throw new FieldError(complaintsAbout.residuals, complaint, true);
  return [["noise.residuals.dataset", residuals.found.id]];
}

// A part of the recorded errors means nothing to another law.
const keptEntries = () => kept.entries().filter(([path]) => needsResiduals() || !isWithin(path, "noise.residuals"));
const files = () => [["model", model.found.id], ["inputs.dataset", inputs.found.id]];

export function readRequest() {
  return assembled([
    ...files(),
    ["model_name", model.found.name],
    ["inputs_name", inputs.found.name],
    ...steps.flatMap((step) => [...(step.entries?.() ?? []), ...entriesOfFields(step.fields)]),
    ...recordedErrors(),
    ...keptEntries(),
  ]);
}

export function readPreviewRequest() {
  const all = [...entriesOfFields(noiseStep.fields), ...recordedErrors(), ...keptEntries()];
  const own = all.filter(([path]) => isWithin(path, "noise") || path === "inputs.start");
  return assembled([...files(), ...own, ["epsilon", epsilon.value[0]]]);
}

// Shows an error at the field or the file that it is about, or else in `elsewhere`. Gives what it was shown at.
export function showProblem(error, elsewhere) {
  const [, path = "", complaint] = error.message.match(/^([\w.[\]-]+): (.*)$/s) ?? [];
  const [first] = path.split(/[.[]/);
  let place;
  if (path.startsWith("noise.residuals")) place = complaintsAbout.residuals;
  else if (path === "inputs" || path === "labels") place = complaintsAbout.inputs;
  else if (path === "model") place = complaintsAbout.model;
  else if (first === "property" || first === "target") place = propertyStep.fieldFor(path);
  if (!place || error instanceof FieldError) return placeError(error, fields, elsewhere);
  place.showError(sentence(complaint));
  return place;
}
