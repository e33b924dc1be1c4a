// Tries the request on the server while it is being written, for the preview, the estimate and any complaint.

import { call } from "../api.js";
import { element, fill, small, update } from "../dom.js";
import { FieldError, sentence } from "../fields.js";
import { snippets } from "../snippets.js";
import { drawnEstimate } from "./estimate.js";
import { complaintsAbout, inputs, model } from "./files.js";
import { drawnPairing } from "./pairing.js";
import { drawnPreview } from "./preview.js";
import { readPreviewRequest, readRequest, showProblem } from "./request.js";

const pairing = document.querySelector("#pairing");
const preview = document.querySelector("#preview");
const estimate = document.querySelector("#estimate");
export const code = element("div");

let running = new AbortController();
let timer;
let shownPreview = null;
let complained = null;

// The server's complaint may be mended in another field than the one that it stands at.
export function complain(error, elsewhere) {
  withdrawComplaint();
  complained = showProblem(error, elsewhere);
  return complained;
}

function withdrawComplaint() {
  complained?.clearError();
  complained = null;
}

async function showPreview(signal) {
  const json = readPreviewRequest();
  if (JSON.stringify(json) === shownPreview) return;
  shownPreview = null;
  try {
    const sample = await call("preview", { json, signal });
    signal.throwIfAborted();
    fill(preview, drawnPreview(sample, json));
    update(pairing, drawnPairing(model.found, inputs.found, sample));
    shownPreview = JSON.stringify(json);
  } catch (error) {
    // A preview depends on nothing but the noise and the files.
    const isAboutFiles = error.status === 422 && !/^(noise|epsilon|unknown field)/.test(error.message);
    if (!isAboutFiles) throw error;
    // Only the first input was read, so this is not the whole file's shape.
    throw new FieldError(complaintsAbout.inputs, error.message.replace(/ \(the whole array is .*?\)/, ""));
  }
}

function showObstacle(error) {
  const general = element("p", { className: "error" });
  const isUnfilled = error instanceof FieldError && error.isMissing;
  if (isUnfilled) withdrawComplaint();
  const place = isUnfilled || complain(error, general);
  const advice = isUnfilled ? sentence(error.message) : "Mend what is marked above to see the time that it takes.";
  fill(estimate, place ? element("p", {}, small(advice)) : general);
}

async function check(signal) {
  if (!model.found || !inputs.found) {
    withdrawComplaint();
    shownPreview = null;
    fill(code, small("Choose a model and inputs first."));
    fill(preview, small("With a model and inputs, a noisy sample shows here."));
    fill(pairing);
    fill(estimate);
    return;
  }
  let isPreviewed = false;
  try {
    await showPreview(signal);
    isPreviewed = true;
    const json = readRequest();
    fill(code, snippets(json));
    const found = await call("plan", { json, signal });
    signal.throwIfAborted();
    withdrawComplaint();
    fill(estimate, drawnEstimate(found, inputs.found));
  } catch (error) {
    if (signal.aborted) return;
    if (!isPreviewed) {
      shownPreview = null;
      fill(pairing);
      fill(preview, small("There is no preview until the files and the noise fit together."));
    }
    fill(code, small("The request is not complete."));
    showObstacle(error);
  }
}

// Until the answer comes, what is shown is marked as out of date.
export function checkSoon(seconds) {
  running.abort();
  running = new AbortController();
  const { signal } = running;
  clearTimeout(timer);
  estimate.ariaBusy = "true";
  timer = setTimeout(async () => {
    await check(signal);
    if (!signal.aborted) estimate.ariaBusy = "false";
  }, 1000 * seconds);
}
