// What the forms use to get a model or inputs.

export { DATASET, RESIDUALS } from "./uploads/datasets.js";
export { MODEL } from "./uploads/models.js";
export { DropZone } from "./uploads/zone.js";
