// The form that starts a certification.

import { call } from "./api.js";
import { attempt, element, errorLine, fill, table } from "./dom.js";
import { parseList, parseOne, parseSome } from "./numbers.js";
import { addView } from "./router.js";
import { sameRequest, snippets } from "./snippets.js";
import { DATASET, DropZone, MODEL } from "./uploads.js";

const form = document.querySelector("#certify");
const fields = form.elements;
const errors = form.querySelector(":scope > .error");
const preview = form.querySelector("#preview");
const code = element("div");
const model = new DropZone(form.querySelector("#model"), MODEL, refresh);
const inputs = new DropZone(form.querySelector("#inputs"), DATASET, refresh);
let previews = 0;

export function useModel(id) {
  model.adopt("The trained model", call(`models/${id}`));
}

const asksForBest = () => fields.methods.value === "best";
const chosen = (select) => select.selectedOptions[0];

function noise() {
  const clip = parseList(fields.clip.value, "The limits");
  const scale = parseList(fields.scale.value, "The scales");
  const distribution = fields.distribution.value;
  const own = [...form.querySelectorAll("[data-law] input")].filter((input) => input.parentElement.dataset.law === distribution);
  const parameters = Object.fromEntries(own.map((input) => [input.name, parseOne(input.value, input.name)]));
  return { distribution, ...parameters, ...(clip.length && { clip }), ...(scale.length && { scale }) };
}

function request() {
  const question = fields.question.value;
  return {
    model: model.found.id,
    inputs: { dataset: inputs.found.id, ...(fields.count.value && { count: Number(fields.count.value) }) },
    model_name: model.found.name,
    inputs_name: inputs.found.name,
    noise: noise(),
    methods: fields.methods.value.split(" "),
    ...(asksForBest() && fields.proofs_only.checked && { proofs_only: true }),
    ...(fields.max_seconds.value.trim() && { max_seconds: parseOne(fields.max_seconds.value, "The time limit") }),
    ...(!chosen(fields.target).defaultSelected && { target: fields.target.value }),
    ...(question !== "probability" && { q: parseSome(fields.q.value, "Q") }),
    ...(question !== "radius" && { epsilon: parseSome(fields.epsilon.value, "ε") }),
    ...(question === "radius" && fields.max_epsilon.value && { max_epsilon: parseOne(fields.max_epsilon.value, "The ceiling") }),
  };
}

function drawn({ pictures, values, features, range, names, held, noise }, epsilon) {
  const short = (value) => String(Number(value.toPrecision(5)));
  const captions = ["The first input", `With noise of ε = ${epsilon}`];
  const figure = (src, at) => element("figure", {}, element("img", { src, alt: captions[at] }), element("figcaption", {}, captions[at]));
  const first = values.slice(0, 6);
  return [
    pictures
      ? element("div", { className: "pair" }, pictures.map(figure))
      : table(["Feature", "Clean", `With ε = ${epsilon}`], first.map((pair, at) => [names[at], ...(held?.[at] ? [held[at], "no noise"] : pair.map(short))])),
    element("small", {}, `Its ${features.toLocaleString("en")} values run from ${range.map(short).join(" to ")}`, noise ? `. The draw is from ${noise}` : ", and ε is in the same units."),
  ];
}

async function refresh() {
  const turn = ++previews;
  const question = fields.question.value;
  for (const label of form.querySelectorAll("[data-law]")) label.hidden = label.dataset.law !== fields.distribution.value;
  form.querySelector("#q").hidden = question === "probability";
  form.querySelector("#ceiling").hidden = question !== "radius";
  form.querySelector("#epsilon-label").textContent = question === "radius" ? "Size ε, for the preview only" : "Size ε, or several";
  form.querySelector("#explanation").textContent = chosen(fields.methods).dataset.explanation;
  form.querySelector("#limits").textContent = chosen(fields.target).dataset.explanation;
  form.querySelector("#proofs-only").hidden = !asksForBest();
  fields.max_seconds.placeholder = asksForBest() ? fields.max_seconds.dataset.forBest : "no limit";
  if (!model.found || !inputs.found) {
    fill(code, element("small", {}, "Choose a model and inputs first."));
    fill(preview, element("small", {}, "With a model and inputs, a noisy sample shows here."));
    return;
  }
  try {
    const asked = request();
    const [epsilon] = parseSome(fields.epsilon.value, "ε");
    fill(code, snippets(asked));
    const sample = await call("preview", { json: { model: asked.model, inputs: asked.inputs, noise: asked.noise, epsilon } });
    if (turn === previews) fill(preview, drawn(sample, epsilon));
  } catch (error) {
    if (turn === previews) fill(preview, errorLine(error.message));
  }
}

async function example(name) {
  const response = await fetch(`examples/${name}`);
  return [new File([await response.blob()], name)];
}

for (const button of form.querySelectorAll("[data-example]")) {
  button.onclick = () =>
    attempt(button, errors, async () => {
      model.take(await example(button.dataset.example));
      inputs.take(await example("digits_inputs.npz"));
    });
}

form.onchange = (event) => event.target.name && refresh();
form.onsubmit = (event) => {
  event.preventDefault();
  attempt(form.querySelector(".primary"), errors, async () => {
    await model.ready("Choose a model first, or use the example.");
    await inputs.ready("Choose inputs first, or use the example.");
    location.hash = `#/jobs/${(await call("certify", { json: request() })).id}`;
  });
};
form.append(sameRequest(code));
refresh();
addView("#/", { title: "Certify", node: form, open: ({ query }) => query.has("model") && useModel(query.get("model")) });
