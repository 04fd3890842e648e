// Finding the cells whose error is like a pasted one.

import { count, failed, fields, read } from "report/data.js";
import { quoted, reworded } from "report/rewordings.js";
import { fold } from "report/subjects.js";

const LEAST_SIMILARITY = 0.5;
const NEARLY_ALL = 0.9;
/** The ways in which errors name the operator that they are about. */
const NAMING = [
  /\b(?:aten|prims?|torchvision|quantized)(?:::|\.(?=\w+(?:\.\w+)?(?![\w.(])))(\w+)/g,
  /\b(?:export of|exporting the) operator '?(?:\w+::)?(\w+)/gi,
  /\b(?:converter|implementation|kernel|registered|frontend ONNX:)(?: for)? ([A-Z]\w+(?:, [A-Z]\w+)*)/g,
  /(?:OpOverload\(op='|\btorch\.ops\.)\w+\.(\w+)/g,
  /\brunning ([A-Z]\w+) node/g,
  /(\w+)\(-?\d+\) is not a registered/g,
];

export const words = (text) => new Set(fold(text).match(/[\p{L}][\p{L}\d]+/gu));

/** The failing cells, in the sweep or outside it, whose error line is among the hits. */
export const failing = (swept, hits) =>
  Uint8Array.from(fields.detail.index, (key, number) => hits[key] && read.swept(number) === swept && failed(number));
const errorsOf = new Map(); // by scope

/** An operator's own name. One of a visitor's library keeps its namespace, since it is not torch's of that name. */
export const bareName = (operator) =>
  operator.replace(/^(?:aten|prims?|torchvision|quantized)?(?:::|\.)(\w+).*/, "$1");

/** The operators that a text says it is about, whether or not any was run. */
export function operatorsNamed(text) {
  const lacked = reworded(text)?.operators ?? [];
  if (lacked.length) return lacked.map(bareName);
  return NAMING.flatMap((pattern) => [...text.matchAll(pattern)].flatMap((match) => match[1].split(", ")));
}

/** Those, or else the words in it that are ONNX operators of some graph. */
function operatorsIn(text, onnx) {
  const named = operatorsNamed(text);
  return new Set(named.length ? named : (text.match(/\b[A-Z]\w+/g) ?? []).filter((word) => onnx.has(word)));
}

/** For each error line, whether it names an operator that the text does. All do, if the text names none. */
export function aboutItsOperators(text) {
  const named = new Set(operatorsNamed(text));
  return fields.detail.values.map((line) => !named.size || line.match(/\w+/g)?.some((word) => named.has(word)));
}

/** The failing cells whose error holds the whole text, or is all within it. */
export function verbatim(query, swept) {
  const spaced = (text) => ` ${text.toLowerCase().replace(/\W+/g, " ").trim()} `;
  const pasted = spaced(query);
  const isWithin = (line) => words(line).size > 3 && pasted.includes(spaced(line));
  const isSame = (line) => spaced(line).includes(pasted) || isWithin(quoted(line));
  return failing(swept, fields.detail.values.map(isSame));
}

/** The words of each error line, weighted so that one which few errors share counts most. */
function indexErrors(swept) {
  const onnx = new Set(fields.operators.values.flatMap(Object.keys));
  const lines = new Map();
  for (let number = 0; number < count; number++) {
    const key = fields.detail.index[number];
    if (read.swept(number) !== swept || !failed(number) || lines.has(key)) continue;
    const [detail, cause] = [read.detail(number), read.cause(number)];
    lines.set(key, { detail: words(detail), cause: words(cause), operators: [...operatorsIn(detail, onnx)] });
  }
  const uses = new Map();
  for (const { detail } of lines.values()) for (const word of detail) uses.set(word, (uses.get(word) ?? 0) + 1);
  return { onnx, lines, weight: (word) => Math.log(1 + lines.size / (uses.get(word) ?? 1)) };
}

/**
 * A pasted error has wrappers, paths and node names of its own, and `detail` may put it in other words.
 * So look for the lines that it mostly contains, or that name the same operator. One about another operator never fits.
 */
export function similar(query, swept) {
  if (!errorsOf.has(swept)) errorsOf.set(swept, indexErrors(swept));
  const errors = errorsOf.get(swept);
  const [pasted, named] = [words(query), operatorsIn(query, errors.onnx)];
  const isSpecific = operatorsNamed(query).length > 0;
  const isOnlyOfOperator = Boolean(reworded(query));
  function share(line) {
    let [shared, whole] = [0, 0];
    for (const word of line) {
      whole += errors.weight(word);
      if (pasted.has(word)) shared += errors.weight(word);
    }
    return line.size < 3 ? 0 : shared / whole;
  }
  const scores = new Float64Array(fields.detail.values.length);
  for (const [key, { detail, cause, operators }] of errors.lines) {
    const likeness = Math.max(share(detail), share(cause));
    if (operators.some((operator) => named.has(operator))) scores[key] = likeness + LEAST_SIMILARITY;
    else if (operators.length || isOnlyOfOperator) continue;
    else if (!isSpecific || share(detail) >= NEARLY_ALL) scores[key] = likeness;
  }
  const bar = scores.reduce((least, score) => Math.max(least, NEARLY_ALL * score), LEAST_SIMILARITY);
  return failing(
    swept,
    Array.from(scores, (score) => score >= bar),
  );
}
