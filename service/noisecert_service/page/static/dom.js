// Elements are built from nodes and never from markup, so users' text stays text.

const MOST_PHONE_COLUMNS = 3;

export function element(tag, properties, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  return fill(node, ...children);
}

export function fill(node, ...children) {
  node.replaceChildren(...children.flat(Infinity).filter((child) => child || child === 0));
  return node;
}

// Leaves the node alone if it would look the same, so that a selection stays and nothing is announced twice.
export function update(node, ...children) {
  const next = fill(node.cloneNode(), ...children);
  if (!next.isEqualNode(node)) node.replaceChildren(...next.childNodes);
}

// Each cell carries its column's heading, which a phone shows above it.
export function tableRow(header, cells) {
  const labelled = cells.map((content, column) => {
    const cell = element("td", {}, content);
    if (typeof header[column] === "string") cell.dataset.label = header[column];
    return cell;
  });
  return element("tr", {}, labelled);
}

export function table(header, rows) {
  const head = element("thead", {}, element("tr", {}, header.map((heading) => element("th", {}, heading))));
  const body = element("tbody", {}, rows.map((cells) => tableRow(header, cells)));
  const className = header.length > MOST_PHONE_COLUMNS ? "stacks" : "";
  return element("div", { className: "wide" }, element("table", { className }, head, body));
}

// Each line is an object, whose keys are the headings.
export const tableOf = (lines) => table(Object.keys(lines[0]), lines.map(Object.values));
export const section = (title, ...content) => element("section", {}, title && element("h2", {}, title), content);
export const small = (...content) => element("small", {}, content);
export const link = (href, text) => element("a", { href }, text);
export const errorLine = (text) => element("p", { className: "error", role: "alert" }, text);
export const status = (name) => element("span", { className: name }, name);
export const notes = (lines) => lines.length > 0 && element("ul", {}, lines.map((line) => element("li", {}, line)));
export const when = (time) => new Date(time).toLocaleString([], { dateStyle: "medium", timeStyle: "short" });

export function disclosure(title, ...content) {
  return element("details", {}, element("summary", {}, title), content);
}

// Each line is a text, or a pair of a title and a text.
export function warnings(lines) {
  const titled = lines.map((line) => (Array.isArray(line) ? line : ["Warning", line]));
  const items = titled.map(([title, text]) => element("li", {}, element("b", {}, `${title}: `), text));
  return items.length > 0 && element("ul", { className: "warnings" }, items);
}

// It ends early if the signal is aborted.
export function pause(seconds, signal) {
  return new Promise((resume) => {
    const end = () => {
      signal?.removeEventListener("abort", end);
      resume();
    };
    signal?.addEventListener("abort", end);
    setTimeout(end, 1000 * seconds);
  });
}

export async function untilVisible() {
  while (document.hidden) {
    await new Promise((resume) => document.addEventListener("visibilitychange", resume, { once: true }));
  }
}

// Runs an action once at a time, and shows what went wrong. A truly disabled button would lose the focus.
export async function attempt(button, errors, action) {
  if (button.hasAttribute("aria-disabled")) return;
  errors.textContent = "";
  button.setAttribute("aria-disabled", "true");
  try {
    await action();
  } catch (error) {
    errors.textContent = error.message;
  }
  button.removeAttribute("aria-disabled");
}

export function actionButton(label, errors, action, className = "") {
  const button = element("button", { type: "button", className }, label);
  button.onclick = () => attempt(button, errors, action);
  return button;
}

// A button that asks in place before it acts. The focus goes to the harmless answer.
export function confirmingButton(label, question, errors, action) {
  const place = element("span", { className: "confirming" });
  const start = element("button", { type: "button" }, label);
  const keep = element("button", { type: "button" }, "Keep");
  const confirm = actionButton(`Yes, ${label.toLowerCase()}`, errors, action, "danger");
  start.onclick = () => {
    fill(place, element("span", { role: "alert" }, question), confirm, keep);
    keep.focus();
  };
  keep.onclick = () => {
    fill(place, start);
    start.focus();
  };
  return fill(place, start);
}
