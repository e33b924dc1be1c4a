// The form that starts a training run.

import { call } from "./api.js";
import { attempt } from "./dom.js";
import { parseOne } from "./numbers.js";
import { addView } from "./router.js";
import { DATASET, DropZone } from "./uploads.js";

const form = document.querySelector("#train");
const fields = form.elements;
const examples = new DropZone(form.querySelector("#examples"), DATASET);

form.onsubmit = (event) => {
  event.preventDefault();
  attempt(form.querySelector(".primary"), form.querySelector(":scope > .error"), async () => {
    const json = {
      dataset: (await examples.ready("Choose training inputs first.")).id,
      method: fields.method.value,
      architecture: fields.architecture.value || null,
      epsilon: parseOne(fields.epsilon.value, "ε"),
      epochs: Number(fields.epochs.value),
      // What is left empty is not sent, so that the server chooses it.
      batch_size: fields.batch_size.value ? Number(fields.batch_size.value) : undefined,
      learning_rate: fields.learning_rate.value.trim() ? parseOne(fields.learning_rate.value, "The learning rate") : undefined,
    };
    location.hash = `#/jobs/${(await call("train", { json })).id}`;
  });
};
addView("#/train", { title: "Train", node: form });
