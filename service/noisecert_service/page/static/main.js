// Starts the page. Each view registers its own address when it is imported.

import "./certify.js";
import "./jobs.js";
import { ensureKey } from "./key.js";
import { startRouting } from "./router.js";
import "./stored.js";
import "./train.js";

// A file that misses its place must not replace the page.
for (const name of ["dragover", "drop"]) {
  addEventListener(name, (event) => event.dataTransfer.types.includes("Files") && event.preventDefault());
}
startRouting();
ensureKey();
