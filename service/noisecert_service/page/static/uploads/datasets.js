// Inputs in a drop zone: their options, and what is said of them.

import { call } from "../api.js";
import { selectField, textField } from "../fields.js";
import { counted } from "../numbers.js";
import { CHOICES } from "./choices.js";
import { classesField } from "./classes.js";
import { inputsField, labelsField } from "./columns.js";
import { readSizeOrSizes, valuesField } from "./controls.js";
import { shapeWords, storedName } from "./words.js";

const IMAGE_FILE = /\.(png|jpe?g|webp|bmp)$/i;
const FOR_IMAGES = ["resize", "crop", "interpolation", "channels"];
const FOR_TABLES = ["sheet", "header", "decimal"];
const NEEDLESS = [
  [IMAGE_FILE, [...FOR_TABLES, "inputs", "labels"]],
  [/\.zip$/i, [...FOR_TABLES, "inputs", "labels"]],
  [/\.(csv|tsv|txt)(\.gz)?$/i, [...FOR_IMAGES, "sheet"]],
  [/\.(xls[xmb]?|ods)$/i, FOR_IMAGES],
  [/\.parquet$/i, [...FOR_IMAGES, "sheet", "header"]],
  [/\.npz$/i, [...FOR_IMAGES, ...FOR_TABLES]],
  [/\.npy$/i, [...FOR_IMAGES, ...FOR_TABLES, "inputs", "labels", "classes"]],
];

function headerField() {
  const choices = [["", "as it looks"], ["true", "names the columns"], ["false", "is an input"]];
  const field = selectField({ name: "header", label: "The first row", choices });
  field.read = () => ({ true: true, false: false })[field.input.value];
  return field;
}

const fields = () => ({
  resize: textField({
    name: "resize",
    label: "Resize",
    hint: "The shorter side's new length, or a height and a width. ImageNet's models often take 256.",
    parse: readSizeOrSizes,
  }),
  crop: textField({
    name: "crop",
    label: "Then crop the centre",
    hint: "Its side, or a height and a width. ImageNet's models often take 224.",
    parse: readSizeOrSizes,
  }),
  interpolation: selectField({
    name: "interpolation",
    label: "Interpolation",
    choices: CHOICES.interpolations.map((name, place) => [place === 0 ? "" : name, name]),
  }),
  sheet: textField({ name: "sheet", label: "Name of the sheet", placeholder: "the one that holds numbers" }),
  labels: labelsField(),
  inputs: inputsField(),
  divide_by: valuesField({
    name: "divide_by",
    label: "Divide by",
    hint: "One number, or one for each channel or column. For images, it takes the place of 255.",
    placeholder: "255 for images, else 1",
    canBeZero: false,
  }),
  subtract: valuesField({
    name: "subtract",
    label: "Then subtract",
    hint: "Noise is in the units that result. A mean and std from training belong in the model's normalisation.",
    placeholder: "0",
  }),
  classes: classesField(),
  channels: selectField({
    name: "channels",
    label: "Colour channels",
    choices: [["", "where the model has them"], ["first", "first"], ["last", "last"]],
  }),
  header: headerField(),
  decimal: selectField({
    name: "decimal",
    label: "Decimal mark",
    choices: [["", "as it looks"], [".", "a point"], [",", "a comma"]],
  }),
});

function upload(files, form, { signal, say }) {
  for (const file of files) form.append("file", file);
  const onProgress = (fraction) => say(`${fraction < 1 ? "Sending" : "Reading"} ${files[0].name}…`, fraction);
  return call("datasets", { method: "POST", body: form, signal, onProgress });
}

function rangeWords({ range }) {
  const [low, high] = range?.map((value) => Number(value.toPrecision(4))) ?? [];
  return range ? ` The values run from ${low} to ${high}.` : "";
}

// Loose images are stored under the name of the first.
const othersOf = ({ name, count }) => (IMAGE_FILE.test(name) && count > 1 ? ` and ${count - 1} more` : "");

export const DATASET = {
  path: "datasets",
  title: "Inputs",
  hint: "Drop a CSV, Excel, parquet, .npy or .npz file, images, or a folder or zip of images.",
  optionsTitle: "Input options",
  thing: "data set",
  takesFolders: true,
  fields,
  upload,
  nameOf: storedName,
  othersOf,
  describe: (data) =>
    `${othersOf(data) ? "have" : "has"} ${counted(data.count, "input")} of ${shapeWords(data.shape)}, ` +
    `${data.has_labels ? "with" : "without"} labels.${rangeWords(data)}`,
  needless: ([file]) => NEEDLESS.find(([ending]) => ending.test(file?.name))?.[1] ?? [],
  suggest({ range, options, channels }) {
    const areRawPixels = range?.[0] >= 0 && range[1] === 255 && options.divide_by === null && !channels;
    return areRawPixels && { label: "Divide by 255", option: "divide_by", value: 255 };
  },
};

export const RESIDUALS = {
  ...DATASET,
  title: "Recorded errors",
  hint: "Drop a table or an array, with the errors of one reading in each row.",
  optionsTitle: "File options",
  takesFolders: false,
  describe: (data) => `has ${counted(data.count, "row")} of ${shapeWords(data.shape)}.${rangeWords(data)}`,
  needless: (files) => [...DATASET.needless(files), ...FOR_IMAGES, "labels", "classes"],
  suggest: undefined,
};
