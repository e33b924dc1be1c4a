// Fills the training form's controls from an earlier job, whose request holds every default that it ran with.

import { at, isSame } from "../certify/paths.js";
import { reveal } from "../fields.js";
import { CHOICES } from "../uploads/choices.js";
import { basics, fields, tuning } from "./fields.js";

// Left empty, these could come out otherwise than in the job, since their defaults depend on the run.
const SETTLED = ["batch_size", "learning_rate", "warmup_epochs", "ramp_epochs"];

const valueAt = (request, path) => at(request, path) ?? undefined;
const isUsual = (path, value) => isSame(value, valueAt(CHOICES.trainingDefaults, path));

export function fillFrom({ request, notes }) {
  const wasTunedByServer = notes.some((note) => note.startsWith("This is a short run"));
  for (const [path, field] of Object.entries(fields)) {
    const value = valueAt(request, path);
    const isOwn = SETTLED.includes(path) || !isUsual(path, value);
    const isKept = path in basics || (isOwn && !(wasTunedByServer && path in tuning));
    field.set(isKept ? value : undefined);
    if (isKept) reveal(field.node);
  }
}
