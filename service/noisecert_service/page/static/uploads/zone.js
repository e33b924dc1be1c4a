// A place to drop files or pick something stored. It uploads the files with their options, and says what was found.

import { call } from "../api.js";
import { element, errorLine, fill } from "../dom.js";
import { FieldError } from "../fields.js";
import { smallButton } from "./controls.js";
import { chosenFolder, droppedFolder, fileButton, isHidden, mainFileButton } from "./files.js";
import { OptionsPanel, plainly } from "./options.js";
import { StoredPicker } from "./picker.js";
import { Progress, foundLines, optionsLine } from "./report.js";
import { optionWords } from "./words.js";
import { zipped } from "./zip.js";

export class DropZone {
  found = null;
  isEmpty = true;
  #files = [];
  #sent = null;
  #refusal = "";
  #blamed = null;
  #latest = Promise.resolve();
  #work = new AbortController();
  #report = element("div", { className: "found", role: "status" });
  #problem = errorLine();
  #remark = element("div", { className: "remark", role: "status" });
  #panel;
  #picker;

  constructor(node, kind, onChange = () => {}, { title = kind.title, hint = kind.hint } = {}) {
    Object.assign(this, { node, kind, onChange });
    this.#picker = new StoredPicker(kind, title, (id) => (id ? this.use(id) : this.clear()));
    this.#panel = this.#newPanel();
    const takeFolder = (files) => this.#takeFolder(chosenFolder(files));
    const buttons = [
      mainFileButton("Choose files", `${title}: choose files`, (files) => this.take(files)),
      kind.takesFolders && fileButton("Choose a folder", { webkitdirectory: true }, takeFolder),
    ];
    const heading = element("p", { className: "heading" }, element("b", {}, title), element("small", {}, hint));
    const choices = element("div", { className: "row" }, buttons, this.#picker.node);
    fill(node, heading, choices, this.#report, this.#problem, this.#remark, this.#panel.node);
    node.classList.add("drop");
    this.#listen();
  }

  // New files start without the options of those before them. Options that were typed before any file are kept.
  take(files, { keepsOptions = true } = {}) {
    if (files.length === 0) return;
    const isJoining = keepsOptions && this.kind.belongTogether?.(this.#files, files, this.#refusal);
    const kept = isJoining ? this.#files.filter((file) => !files.some(({ name }) => name === file.name)) : [];
    if (!isJoining && !(this.isEmpty && keepsOptions)) this.#setOptionsAside();
    this.#files = [...kept, ...files];
    this.#upload();
  }

  use(id, name) {
    const stored = call(`${this.kind.path}/${encodeURIComponent(id)}`).then(
      (found) => ({ ...found, name: name ?? this.kind.nameOf(found) }),
      (error) => Promise.reject(error.status === 404 ? new Error(this.#goneWords(name)) : error),
    );
    this.adopt(name, stored);
    this.#picker.mark(id);
  }

  // Takes what the server has already. Its options are part of it, and cannot be changed.
  adopt(name, finding) {
    this.#forgetFiles();
    this.#panel.node.hidden = true;
    this.#follow(name, async (work) => (this.kind.open ? this.kind.open(await finding, work) : finding));
  }

  clear() {
    this.#work.abort();
    this.#forgetFiles();
    this.#latest = Promise.resolve();
    this.isEmpty = true;
    this.#settle(null);
  }

  // Gives what was found, with all the options that the controls show.
  async ready(complaint) {
    this.#applyOptions(false);
    let awaited = null;
    while (awaited !== this.#latest) await (awaited = this.#latest);
    if (this.found) return this.found;
    this.focus();
    throw new Error(complaint);
  }

  focus() {
    (this.#blamed ?? this.node.querySelector("[type=file]")).focus();
  }

  // Shows a refusal at the option that it names, or else under what was found.
  showProblem(message) {
    this.#blamed = this.#panel.node.hidden ? null : this.#panel.blame(message, Boolean(this.found));
    fill(this.#problem, this.#blamed ? this.#pointerTo(this.#blamed) : plainly(message));
    this.node.classList.add("unfit");
  }

  clearProblem() {
    if (this.#refusal) return;
    this.#blamed = null;
    this.#panel.forgive();
    fill(this.#problem);
    this.node.classList.remove("unfit");
  }

  #listen() {
    const { node } = this;
    node.ondragleave = () => node.classList.remove("over");
    node.ondragover = (event) => {
      event.preventDefault();
      node.classList.add("over");
    };
    node.ondrop = (event) => {
      event.preventDefault();
      node.classList.remove("over");
      const folder = droppedFolder(event.dataTransfer);
      if (folder) this.#takeFolder(folder);
      else this.take([...event.dataTransfer.files]);
    };
    // With this margin, it tells when the zone's view is opened, however far the page is scrolled.
    const refresh = (sightings) => sightings.at(-1).isIntersecting && this.#picker.refresh();
    new IntersectionObserver(refresh, { rootMargin: "100000px" }).observe(node);
    addEventListener("stored-removed", ({ detail: id }) => id === this.found?.id && this.clear());
  }

  #takeFolder(finding) {
    if (!this.isEmpty) this.#setOptionsAside();
    this.#files = [];
    this.#follow("the folder", async (work) => {
      const { name, members } = await finding;
      const visible = members.filter((member) => !isHidden(member));
      const loose = visible.map(({ file }) => file).filter(Boolean);
      if (loose.length === 0) throw new Error(`The folder ${name} holds no files.`);
      const files = this.kind.takesFolders ? [await zipped({ name, members: visible }, work)] : loose;
      work.signal.throwIfAborted();
      this.#files = files;
      return this.#send(work);
    });
  }

  #newPanel() {
    const onEdit = () => this.#showPending();
    return new OptionsPanel(this.kind, { onEdit, onDone: (isAsked) => this.#applyOptions(isAsked) });
  }

  #replacePanel(panel) {
    panel.node.open = this.#panel.node.open;
    this.#panel.node.replaceWith(panel.node);
    this.#panel = panel;
  }

  #forgetFiles() {
    this.#files = [];
    this.#replacePanel(this.#newPanel());
    this.#picker.mark();
    fill(this.#remark);
  }

  #setOptionsAside() {
    const earlier = this.#panel;
    const words = optionWords(this.#typedOptions() ?? {});
    this.#forgetFiles();
    if (!words || earlier.node.hidden) return;
    const restore = smallButton("Use them again", () => {
      this.#replacePanel(earlier);
      earlier.node.querySelector("summary").focus();
      fill(this.#remark);
      this.#applyOptions(true);
    });
    fill(this.#remark, element("p", {}, `The earlier file's options were cleared: ${words}. `, restore));
  }

  // Gives null while a control cannot be read.
  #typedOptions() {
    try {
      return this.#panel.values;
    } catch (error) {
      if (error instanceof FieldError) return null;
      throw error;
    }
  }

  #showPending() {
    if (this.#files.length > 0) fill(this.#remark, element("p", {}, "The changed options are not applied yet."));
  }

  #applyOptions(isAsked) {
    if (this.isEmpty) fill(this.#remark, optionsLine(this.#typedOptions() ?? {}, "Options for the file to come: "));
    this.#panel.applyLine.classList.remove("pending");
    if (this.#files.length === 0) return;
    const isChanged = JSON.stringify(this.#typedOptions()) !== this.#sent;
    if (isChanged || !this.#remark.querySelector("button")) fill(this.#remark);
    if (isChanged || (isAsked && this.#refusal)) this.#upload();
  }

  #upload() {
    if (this.isEmpty) fill(this.#remark);
    this.#follow(this.#files[0].name, async (work) => this.#send(work));
  }

  async #send(work) {
    this.#sent = JSON.stringify(this.#typedOptions());
    this.#panel.applyLine.hidden = false;
    const form = new FormData();
    form.append("options", JSON.stringify(this.#panel.values));
    const found = await this.kind.upload(this.#files, form, work);
    this.#picker.refresh();
    return found;
  }

  #follow(name, find) {
    this.#work.abort();
    this.#work = new AbortController();
    const { signal } = this.#work;
    const progress = new Progress();
    progress.say(`Reading ${name ?? `the ${this.kind.thing}`}…`);
    this.isEmpty = false;
    this.#settle(null, progress.node);
    this.#latest = find({ signal, say: (...said) => progress.say(...said) }).then(
      (found) => signal.aborted || this.#accept(found, this.#files.length > 0 ? found.name : (name ?? found.name)),
      (error) => signal.aborted || this.#refuse(error),
    );
  }

  #accept(found, name) {
    const isStored = this.#panel.node.hidden;
    const advice = isStored && element("p", {}, element("small", {}, "For other options, choose its files again."));
    this.#settle(found, foundLines(this.kind, found, name), advice || this.#suggestion(found));
  }

  #refuse(error) {
    this.#settle(null);
    if (error instanceof FieldError) {
      this.#blamed = error.field;
      fill(this.#problem, this.#pointerTo(error.field));
    } else {
      this.showProblem(error.message);
    }
    if (error.isPassing && this.#files.length > 0) {
      const retry = smallButton("Send it again", () => {
        this.focus();
        this.#upload();
      });
      fill(this.#report, element("p", {}, retry));
    }
    this.#refusal = error.message;
  }

  #settle(found, ...lines) {
    this.found = found;
    this.#refusal = "";
    this.clearProblem();
    fill(this.#report, lines);
    fill(this.node.closest("form")?.querySelector(":scope > .error") ?? element("p"));
    this.#panel.suit(this.kind.needless(this.#files, found), found);
    this.onChange();
  }

  #suggestion(found) {
    const { label, option, value } = this.kind.suggest?.(found) || {};
    const accept = () => {
      this.#panel.fields[option].set(value);
      this.#panel.node.querySelector("summary").focus();
      this.#applyOptions(true);
    };
    return label && element("p", {}, smallButton(label, accept));
  }

  #pointerTo(field) {
    const name = this.found?.name ?? this.#files[0]?.name ?? "The file";
    return [`${name} needs a change to its options. `, smallButton("Go to it", () => field.focus())];
  }

  #goneWords(name) {
    return `${name ?? `That ${this.kind.thing}`} is no longer stored. Choose its files again.`;
  }
}
