// Rules about a model's outputs as text, such as "y0 <= y1 and y1 >= 0.5", and as the property `linear` takes them.

const TERM = /([+-]?)(?:((?:\d+\.?\d*|\.\d+)(?:e[+-]?\d+)?)(?:[*·](?=y))?)?(?:y_?(\d+))?/iy;

// Gives the terms of a sum, each as a factor and its output's number. A constant has no output.
function readSum(side) {
  const text = side.replaceAll("−", "-").replace(/\s*([-+*·])\s*/g, "$1").replace(/(?<=[\d.]) +(?=y)/gi, "").trim();
  const terms = [];
  TERM.lastIndex = 0;
  do {
    const [, sign, factor, output] = TERM.exec(text);
    if (!(factor || output) || (terms.length && !sign)) {
      throw new Error(`"${side.trim()}" is not a sum such as 2 y0 - y1 + 0.5.`);
    }
    terms.push({ factor: Number(sign + (factor ?? 1)), output: output && Number(output) });
  } while (TERM.lastIndex < text.length);
  return terms;
}

function readInequality(text, outputs) {
  const [left, relation, right, ...more] = text.split(/(<=|>=|≤|≥)/);
  if (!relation || more.length) throw new Error(`"${text.trim()}" needs one <= or >=.`);
  const [lesser, greater] = /[<≤]/.test(relation) ? [left, right] : [right, left];
  const negated = readSum(greater).map((term) => ({ ...term, factor: -term.factor }));
  const inequality = { weights: Array(outputs).fill(0), at_most: 0 };
  for (const { factor, output } of [...readSum(lesser), ...negated]) {
    if (output >= outputs) throw new Error(`The model has no y${output}. Its last output is y${outputs - 1}.`);
    if (output === undefined) inequality.at_most -= factor;
    else inequality.weights[output] += factor;
  }
  return inequality;
}

export function readRules(text, outputs) {
  const conditions = text.split(/\n|\bor\b/i).filter((line) => line.trim());
  return conditions.map((line) => line.split(/\band\b/i).map((each) => readInequality(each, outputs)));
}

function writtenInequality({ weights, at_most: limit }) {
  const side = Math.sign(weights.find(Boolean));
  const terms = weights.map((weight, output) => {
    const factor = Math.abs(weight) === 1 ? "" : `${Math.abs(weight)} `;
    return weight && `${side * weight < 0 ? "-" : "+"} ${factor}y${output}`;
  });
  return `${terms.filter(Boolean).join(" ").replace(/^\+ /, "")} ${side > 0 ? "<=" : ">="} ${side * limit}`;
}

export const writtenRules = (unsafe) => unsafe.map((each) => each.map(writtenInequality).join(" and ")).join("\n");
