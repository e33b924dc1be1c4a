// The view of stored models and data sets.

import { addView } from "./router.js";

addView("#/stored", { title: "Stored", node: document.querySelector("#stored") });
