// Elements are built from nodes and never from markup, so users' text stays text.

export function element(tag, properties, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  return fill(node, ...children);
}

export function fill(node, ...children) {
  node.replaceChildren(...children.flat(Infinity).filter((child) => child || child === 0));
  return node;
}

export function table(header, rows) {
  const line = (tag, cells) => element("tr", {}, cells.map((cell) => element(tag, {}, cell)));
  const head = element("thead", {}, line("th", header));
  const body = element("tbody", {}, rows.map((row) => line("td", row)));
  return element("div", { className: "wide", tabIndex: 0 }, element("table", {}, head, body));
}

export const errorLine = (text) => element("p", { className: "error", role: "alert" }, text);
export const status = (name) => element("span", { className: name }, name);
export const notes = (lines) => lines.length > 0 && element("ul", {}, lines.map((line) => element("li", {}, line)));
export const pause = (seconds) => new Promise((resume) => setTimeout(resume, 1000 * seconds));

// Runs an action with its button disabled, and shows what went wrong.
export async function attempt(button, errors, action) {
  errors.textContent = "";
  button.disabled = true;
  try {
    await action();
  } catch (error) {
    errors.textContent = error.message;
  }
  button.disabled = false;
}
