// The places for the model, the inputs and the recorded errors, and the server's complaints about how they fit.

import { DATASET, DropZone, MODEL, RESIDUALS } from "../uploads.js";

const form = document.querySelector("#certify");
const tellForm = () => form.dispatchEvent(new Event("change"));

export const model = new DropZone(form.querySelector("#model"), MODEL, tellForm);
export const inputs = new DropZone(form.querySelector("#inputs"), DATASET, tellForm);
export const residuals = new DropZone(form.querySelector("#residuals"), RESIDUALS, tellForm);

const withoutPlace = (message) => message.replace(/^(inputs|model|noise\.residuals): /, "");

// Lets a file's place show an error as a field does.
const asField = (zone) => ({
  showError: (message) => zone.showProblem(withoutPlace(message)),
  clearError: () => zone.clearProblem(),
  focus: () => zone.focus(),
});

export const complaintsAbout = { model: asField(model), inputs: asField(inputs), residuals: asField(residuals) };
