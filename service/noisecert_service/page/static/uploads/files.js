// Gets the files that were chosen or dropped, with the paths that they have inside a folder.

import { element } from "../dom.js";

// The input lies unseen inside its label, since a browser words its own button and shows a stale name beside it.
export function mainFileButton(label, ariaLabel, onChoice) {
  return element("label", { className: "file-button" }, fileInput({ multiple: true, ariaLabel }, onChoice), label);
}

export function fileButton(label, properties, onChoice) {
  const input = fileInput(properties, onChoice);
  return element("button", { type: "button", onclick: () => input.click() }, label);
}

function fileInput(properties, onChoice) {
  const input = element("input", { type: "file", ...properties });
  input.addEventListener("change", (event) => {
    event.stopPropagation();
    const files = [...input.files];
    input.value = "";
    if (files.length > 0) onChoice(files);
  });
  return input;
}

// A folder is { name, members }. A member is { path, file }, where an empty folder has no file.
export function chosenFolder(files) {
  const [name] = files[0].webkitRelativePath.split("/");
  return { name, members: files.map((file) => ({ path: file.webkitRelativePath.slice(name.length + 1), file })) };
}

async function entriesOf(folder) {
  const reader = folder.createReader();
  const entries = [];
  for (;;) {
    const batch = await new Promise((resolve, reject) => reader.readEntries(resolve, reject));
    if (batch.length === 0) return entries;
    entries.push(...batch);
  }
}

async function membersOf(entries, start) {
  const members = entries.map(async (entry) => {
    const path = start + entry.name;
    if (entry.isFile) return { path, file: await new Promise((resolve, reject) => entry.file(resolve, reject)) };
    return [{ path: `${path}/` }, await membersOf(await entriesOf(entry), `${path}/`)];
  });
  return (await Promise.all(members)).flat(Infinity);
}

// Gives null if only files were dropped. Several folders count as the content of one.
export function droppedFolder(transfer) {
  const entries = [...transfer.items].map((item) => item.webkitGetAsEntry()).filter(Boolean);
  if (!entries.some((entry) => entry.isDirectory)) return null;
  async function read() {
    const isOne = entries.length === 1;
    const name = isOne ? entries[0].name : `${entries[0].name} and ${entries.length - 1} more`;
    return { name, members: await membersOf(isOne ? await entriesOf(entries[0]) : entries, "") };
  }
  return read();
}

export const isHidden = ({ path }) => path.split("/").some((part) => part.startsWith("."));
