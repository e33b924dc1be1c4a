// Shows the view that the address names.

import { ensureKey } from "./api.js";
import "./certify.js";
import { followJob, listJobs } from "./jobs.js";
import "./train.js";

const view = document.querySelector("#view");
let leaving = new AbortController();

function route() {
  leaving.abort();
  leaving = new AbortController();
  const [, place = "", id, offset] = location.hash.match(/^#\/(train|jobs)(?:\/(.+)|\?(\d+))?$/) ?? [];
  const shown = { "": "certify", train: "train", jobs: "view" }[place];
  for (const part of document.querySelectorAll("main > [id]")) part.hidden = part.id !== shown;
  for (const link of document.querySelectorAll("nav a")) link.ariaCurrent = link.hash === `#/${place}` ? "page" : null;
  if (place === "jobs") id ? followJob(view, id, leaving.signal) : listJobs(view, Number(offset ?? 0));
  document.querySelector(`#${shown} h1`).focus();
  scrollTo(0, 0);
}

addEventListener("hashchange", route);
// A file that misses its place must not replace the page.
for (const name of ["dragover", "drop"]) addEventListener(name, (event) => event.dataTransfer.types.includes("Files") && event.preventDefault());
route();
ensureKey();
