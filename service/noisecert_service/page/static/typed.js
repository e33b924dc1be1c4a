// Numbers as people type them. Text that could mean two things is refused, with the way to say each.

const DECIMAL = /^[+-]?(\d+\.?\d*|\.\d+)(e[+-]?\d+)?$/i;
const WITH_DECIMAL_COMMA = /^[+-]?\d+,\d+(e[+-]?\d+)?%?$/i;
const WITH_THOUSANDS = /^[+-]?[1-9]\d{0,2}(,\d{3})+$/;
const PIXEL_STEPS = 255;

const tidy = (text) => text.replaceAll("−", "-").replace(/\s*\/\s*/g, "/").replace(/\s+%/g, "%").trim();
const unwrapped = (text) => tidy(text).replace(/^\[(.*)\]$|^\((.*)\)$/s, "$1$2").trim();

function decimal(word, typed) {
  if (!DECIMAL.test(word) || !Number.isFinite(Number(word))) throw new Error(`"${typed}" is not a number.`);
  return Number(word);
}

// Moving the exponent gives the same number as typing 0.007, which dividing 0.7 by 100 does not.
export function shifted(value, places) {
  const [digits, exponent] = value.toExponential().split("e");
  return Number(`${digits}e${Number(exponent) + places}`);
}

function readWord(word, percent) {
  if (word.endsWith("%")) {
    if (!percent) throw new Error(`"${word}" is a percentage, but this field takes a plain number.`);
    return shifted(decimal(word.slice(0, -1), word), -2);
  }
  const parts = word.split("/");
  if (parts.length !== 2) return decimal(word, word);
  const quotient = decimal(parts[0], word) / decimal(parts[1], word);
  if (!Number.isFinite(quotient)) throw new Error(`"${word}" is not a number.`);
  return quotient;
}

// Reads 0.01, 0,01, 1e-2 and 1/100, and with `percent` also 1%.
export function readNumber(text, { percent = false } = {}) {
  const word = unwrapped(text);
  if (WITH_THOUSANDS.test(word)) {
    const meanings = [word.replaceAll(",", ""), word.split(",").length === 2 && word.replace(",", ".")];
    throw new Error(`Write "${word}" without a comma, as ${meanings.filter(Boolean).join(" or ")}.`);
  }
  if (WITH_DECIMAL_COMMA.test(word)) return readWord(word.replace(",", "."), percent);
  if (/\d%?[\s,;]+[-+.\d]/.test(word)) throw new Error("Give one number.");
  return readWord(word, percent);
}

export function readWhole(text) {
  const word = tidy(text);
  const value = WITH_THOUSANDS.test(word) ? Number(word.replaceAll(",", "")) : readNumber(word);
  if (!Number.isSafeInteger(value)) throw new Error(`"${word}" is not a whole number.`);
  return value;
}

// Reads numbers with spaces, commas or semicolons between them, in brackets or not. A comma with no space after it is
// a decimal mark only where it cannot be anything else: `canBeZero: false` settles 0,5 and `count: 2` settles 0,1.
export function readList(text, { percent = false, canBeZero = true, count = null, whole = false } = {}) {
  const inner = unwrapped(text);
  const isBracketed = inner !== tidy(text);
  const words = inner.split(/\s*,\s+|\s*;\s*|\s+,?/).filter(Boolean);
  const commasSeparate = whole || inner.includes(".") || (count > 1 && words.length === 1);
  const values = words.flatMap((word) => {
    const parts = word.split(",").filter(Boolean);
    if (parts.length < 2) return parts;
    const isDecimal = WITH_DECIMAL_COMMA.test(word);
    // No list is typed with a number such as 01 in it.
    const mustBeDecimal = isDecimal && (/,0\d/.test(word) || (!canBeZero && /^0,/.test(word)));
    if (WITH_THOUSANDS.test(word) && /,0/.test(word)) throw new Error(`Write "${word}" without a comma.`);
    if (mustBeDecimal && !whole) return word.replace(",", ".");
    if (commasSeparate || (isBracketed && words.length === 1)) return parts;
    if (isDecimal && (inner.includes(";") || words.length === count)) return word.replace(",", ".");
    if (!isDecimal && !/,0\d/.test(word) && words.length === 1) return parts;
    throw new Error(`"${word}" could be one number or several. Use a point for decimals, and a space after a comma.`);
  });
  if (count && values.length !== count) throw new Error(`Give ${count} numbers.`);
  if (!values.length) throw new Error("Give a number.");
  return values.map((word) => (whole ? readWhole(word) : readWord(word, percent)));
}

// Gives a number where one was typed, and a list where several were.
export function readOneOrList(text, options) {
  const values = readList(text, options);
  return values.length === 1 ? values[0] : values;
}

// Reads shares such as 2% or 0.02. A plain 2 is refused, since it is far more often meant as 2% than as 200%.
export function readShares(text) {
  const shares = readOneOrList(text, { percent: true });
  const large = [shares].flat().filter((share) => share >= 1);
  const marked = [...tidy(text).matchAll(/([\d.]+)%/g)].filter(([, percentage]) => percentage >= 100);
  if (large.length > marked.length) {
    throw new Error(`Write ${large[0]}% with its sign, or ${shifted(large[0], 2)}% if you mean that much.`);
  }
  return shares;
}

export const writtenShares = (shares) => [shares].flat().map((share) => `${shifted(share, 2)}%`).join(", ");

// Reads one number, or a square table with a row on each line. A table whose first line and first column have names
// gives an object by those names.
export function readMatrix(text) {
  const lines = text.replace(/\]\s*,?\s*\[/g, "\n").replace(/[[\]]/g, "").split("\n").filter((line) => line.trim());
  if (lines.length < 2) return readNumber(text);
  const isNumber = (cell) => DECIMAL.test(tidy(cell).replace(",", "."));
  const separator = [/\t/, /;/, /,/].find((each) => each.test(lines[0])) ?? /\s+/;
  const cellsOf = (line) => line.trim().split(separator).map((cell) => cell.trim()).filter(Boolean);
  const names = cellsOf(lines[0]);
  if (names.every((cell) => isNumber(cell) || /^[-−\d\s.,]+$/.test(cell))) {
    return lines.map((line) => readList(line, { count: lines.length }));
  }
  if (names.length !== lines.length - 1) throw new Error("Give as many rows as the first line has names.");
  const rows = lines.slice(1).map((line, at) => {
    const cells = cellsOf(line);
    const name = cells.length > names.length ? cells.shift() : names[at];
    if (cells.length !== names.length) throw new Error(`Give ${names.length} numbers in the row of ${name}.`);
    return [name, Object.fromEntries(cells.map((cell, column) => [names[column], readNumber(cell)]))];
  });
  if (new Set(rows.map(([name]) => name)).size + new Set(names).size < 2 * names.length) {
    throw new Error("Give each name once.");
  }
  return Object.fromEntries(rows);
}

export const writtenMatrix = (matrix) => (Array.isArray(matrix) ? matrix.map(written).join("\n") : written(matrix));

// Writes a number or a list so that reading it gives the same again.
export function written(value) {
  if (Array.isArray(value)) return value.map(written).join(", ");
  if (typeof value !== "number" || String(value).length <= 12) return String(value);
  const fractions = [[1, Math.round(1 / value)], [Math.round(PIXEL_STEPS * value), PIXEL_STEPS]];
  return fractions.find(([above, below]) => above / below === value)?.join("/") ?? String(value);
}
