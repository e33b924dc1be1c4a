// What a training job has reached so far.

import { download } from "./api.js";
import { element, section, small, tableOf, warnings } from "./dom.js";
import { share, size } from "./numbers.js";

// Epochs that an earlier version ran do not say what they were measured on, so that is taken from the request.
function legend({ request, history }) {
  const last = history.at(-1);
  const inputs = (count, kind) => `${count?.toLocaleString("en") ?? "the"} ${kind} inputs`;
  const someTraining = `${last.measured_inputs?.toLocaleString("en") ?? "up to 1,000"} of the training inputs`;
  const measured = request.validation
    ? inputs(last.validation_inputs, "validation")
    : `${someTraining}, so new inputs may fare worse`;
  const epsilon = Number((last.test_epsilon ?? request.test_epsilon ?? 0.75 * request.epsilon).toPrecision(6));
  return [
    `Both accuracies are on ${measured}.`,
    `The bounded accuracy is always at ε = ${epsilon} and Q = ${request.test_q}, by the training bounds.`,
    "It is a guide, and no certificate.",
    `The loss is on ${inputs(last.training_inputs, "training")}, while the noise grows to that row's training ε.`,
  ].join(" ");
}

export function trainingResults(job, { button }) {
  const certify = () => location.assign(`#/?model=${job.model}`);
  const save = () => download(`models/${job.model}/file`, job.request.name);
  const buttons = [
    button("Certify this model", certify, job.warning ? "" : "primary"),
    button("Download the model", save),
  ];
  const lines = job.history.toReversed().map((epoch) => ({
    Epoch: epoch.epoch,
    "Clean accuracy": share(epoch.clean_accuracy),
    "Bounded accuracy": share(epoch.certified_accuracy),
    Loss: epoch.loss.toFixed(4),
    "Training ε": size(epoch.epsilon),
  }));
  return [
    warnings(job.warning ? [job.warning] : []),
    job.model && element("p", { className: "row" }, buttons),
    lines.length > 0 && section("Epochs", small(legend(job)), tableOf(lines)),
  ];
}
