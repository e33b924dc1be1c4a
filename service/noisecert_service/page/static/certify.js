// The form that starts a certification. Its parts are in the folder certify.

import { call } from "./api.js";
import { fillFromJob } from "./certify/again.js";
import { checkSoon, code, complain } from "./certify/checking.js";
import { inputs, model, residuals } from "./certify/files.js";
import { needsResiduals } from "./certify/noise.js";
import { readRequest, updateSteps } from "./certify/request.js";
import { attempt, element, fill } from "./dom.js";
import { sentence, submitByButtonOnly } from "./fields.js";
import { addView } from "./router.js";
import { sameRequest } from "./snippets.js";

const PAUSE_IN_TYPING = 0.6;
const PAUSE_AFTER_CHANGE = 0.05;
const form = document.querySelector("#certify");
const errors = form.querySelector(":scope > .error");
const notice = form.querySelector("#again");

function refresh(seconds) {
  fill(errors);
  updateSteps();
  checkSoon(seconds);
}

async function example(name) {
  const response = await fetch(`examples/${name}`);
  return [new File([await response.blob()], name)];
}

async function useExample(name) {
  const [network, digits] = await Promise.all([example(name), example("digits_inputs.npz")]);
  model.take(network, { keepsOptions: false });
  inputs.take(digits, { keepsOptions: false });
}

// While one file is read, the user may replace another.
async function filesReady() {
  do {
    await model.ready("Choose a model first, or use the example.");
    await inputs.ready("Choose inputs first, or use the example.");
    if (needsResiduals()) await residuals.ready("Choose the errors that you recorded.");
  } while (!model.found || !inputs.found);
}

async function certify() {
  try {
    await filesReady();
    const job = await call("certify", { json: readRequest() });
    location.hash = `#/jobs/${job.id}`;
  } catch (error) {
    complain(error, errors)?.focus();
  }
}

async function open({ query, signal }) {
  fill(notice);
  // Until it is filled, the form holds another request than the one that the user came for.
  form.inert = query.has("job");
  if (query.has("model")) model.use(query.get("model"));
  if (query.has("dataset")) inputs.use(query.get("dataset"));
  if (query.has("job")) {
    await fillFromJob(query.get("job"), signal).catch((error) => {
      const text = `The form could not be filled in from that job. ${sentence(error.message)}`;
      if (!signal.aborted) fill(notice, element("span", { className: "error" }, text));
    });
    if (signal.aborted) return;
    form.inert = false;
    form.querySelector("h1").focus();
  }
  refresh(0);
}

for (const button of form.querySelectorAll("[data-example]")) {
  button.onclick = () => attempt(button, errors, () => useExample(button.dataset.example));
}
form.addEventListener("input", () => refresh(PAUSE_IN_TYPING));
form.addEventListener("change", () => refresh(PAUSE_AFTER_CHANGE));
form.onsubmit = (event) => {
  event.preventDefault();
  attempt(form.querySelector(".primary"), errors, certify);
};
submitByButtonOnly(form);
form.append(sameRequest(code));
addView("#/", { title: "Certify", node: form, open });
