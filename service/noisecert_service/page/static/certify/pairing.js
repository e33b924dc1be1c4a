// What the model gets from the inputs, where neither file's own description shows it.

import { element, small } from "../dom.js";
import { some } from "../uploads/words.js";

const NORMALISATION =
  "The pixels reach the model with no normalisation. If it was trained with a mean and std that are not in its file, " +
  "give them under Model options. Otherwise the answer is about inputs that it was not made for.";
const LABELS = "Without labels, a wrong class can be certified too. To give labels, use one folder for each class.";

function aboutImages(model, data) {
  if (!data.channels) return [];
  const isNormalised = model.options.normalize || data.options.subtract;
  return [!isNormalised && NORMALISATION, !data.has_labels && model.outputs?.kind === "classes" && LABELS];
}

// The sample names only its first features, so the columns that it lacks may be more than those left out.
function aboutColumns({ columns = [] }, { features, names }) {
  if (columns.length <= features) return false;
  const lacking = columns.filter((name) => !names.includes(name));
  const which = lacking.length === columns.length - features ? ` It does not get ${some(lacking)}.` : "";
  return `The model takes ${features} of the ${columns.length} columns.${which}`;
}

export function drawnPairing(model, data, sample) {
  const remarks = [...aboutImages(model, data), aboutColumns(data, sample)];
  return remarks.filter(Boolean).map((remark) => element("p", {}, small(remark)));
}
