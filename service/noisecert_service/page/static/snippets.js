// The same request, for curl and for Python.

import { needsKey } from "./api.js";
import { disclosure, element } from "./dom.js";

const quoted = (text) => `'${text.replaceAll("'", `'\\''`)}'`;

function python(value) {
  if (Array.isArray(value)) return `[${value.map(python).join(", ")}]`;
  if (value === null) return "None";
  if (typeof value === "boolean") return value ? "True" : "False";
  if (typeof value !== "object" || JSON.isRawJSON?.(value)) return JSON.stringify(value);
  return `{${Object.entries(value).map(([name, each]) => `${python(name)}: ${python(each)}`).join(", ")}}`;
}

export const sameRequest = (content) => disclosure("The same request with curl or Python", content);

export function snippets(request) {
  const server = new URL(".", location).href.replace(/\/$/, "");
  const { model, inputs, ...fields } = request;
  const key = needsKey ? ` -H "Authorization: Bearer $NOISECERT_API_KEY"` : "";
  const curl = [
    `curl ${quoted(`${server}/certify`)}${key} -H 'Prefer: wait=600' -H 'Content-Type: application/json'`,
    `  -d ${quoted(JSON.stringify(request))}`,
  ].join(" \\\n");
  const keywords = Object.entries(fields).map(([name, value]) => `${name}=${python(value)}`);
  const remark = needsKey ? "  # with the key in NOISECERT_API_KEY" : "";
  const code = [
    "import noisecert\n",
    `report = noisecert.Client(${python(server)}).certify(${remark}`,
    ...[python(model), python(inputs), ...keywords].map((argument) => `    ${argument},`),
    ")\nprint(report.finding)",
  ].join("\n");
  const block = (className, text) => element("pre", { className, tabIndex: 0 }, text);
  return [block("curl", curl), block("python", code)];
}
