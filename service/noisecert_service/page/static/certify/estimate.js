// What a request would do, before it is sent: its warnings, what it would skip, and its time.

import { element, warnings } from "../dom.js";
import { counted, duration } from "../numbers.js";

function timeOf({ estimated_seconds: seconds, inputs, methods }, available) {
  if (!methods.some((method) => method.runs)) return "Nothing would be computed, since every answer would be skipped.";
  const all = counted(available, "input");
  const which = inputs < available ? `${inputs.toLocaleString("en")} of the ${all}` : all;
  const time = seconds < 1 ? "Under a second" : `About ${duration(seconds)}`;
  return `${time} of computing for ${which}, on two CPU cores.`;
}

// `data` is the stored data set, whose own notes are already shown beside its file.
export function drawnEstimate(estimate, data) {
  const skipped = estimate.methods.flatMap(({ method, skipped: reasons }) =>
    reasons.map((reason) => [`Skipped in ${method}`, `${reason}.`]),
  );
  const isNews = (note) => ![...data.notes, ...estimate.warnings].includes(note) && !note.startsWith("Inputs 0 to ");
  return [
    warnings([...estimate.warnings, ...skipped]),
    element("p", { className: "time-needed" }, timeOf(estimate, data.count)),
    estimate.notes.filter(isNews).map((note) => element("p", {}, element("small", {}, note))),
  ];
}
