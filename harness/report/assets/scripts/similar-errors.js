// Finding the cells whose error is like a pasted one.

import { count, failed, fields, read } from "report/data.js";
import { fold } from "report/query.js";

const LEAST_SIMILARITY = 0.5;
/** Errors that libraries have worded in many ways, each with what a cell's `detail` says of it. */
const REWORDED = [
  [
    /\bATen\b\S* is not a registered|No Op registered for ATen|operators.* not supported.*\bATen\b/,
    /lacks ATen|ATen is not a reg|for ATen/,
  ],
  [/Unsupported model IR version|ir_version .* higher than the checker/i, /lacks IR version/],
  [/support for models stamped with|Opset \d+ is under development/i, /lacks opset/],
];

export const words = (text) => new Set(fold(text).match(/[\p{L}][\p{L}\d]+/gu));

const where = (test) => Uint8Array.from(fields.detail.index, (_, number) => test(number));
const errorsOf = new Map(); // by scope

export const isReworded = (query) => REWORDED.some(([theirs]) => theirs.test(query));

/** The operators that a text names: torch's by their namespace, and ONNX's among those in the graphs. */
function operatorsIn(text, onnx) {
  const torch = text.matchAll(/(?:\b(?:aten|prims?)(?:::|\.)|\boperator (?!aten|prim))(\w+)/g);
  const capitalised = text.match(/\b[A-Z]\w+/g) ?? [];
  return new Set([...Array.from(torch, (match) => match[1]), ...capitalised.filter((word) => onnx.has(word))]);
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
 * So look for the lines that it mostly contains, or that name the same operator.
 */
export function similar(query, swept) {
  const [, ours] = REWORDED.find(([theirs]) => theirs.test(query)) ?? [];
  if (ours) {
    const hits = fields.detail.values.map((detail) => ours.test(detail));
    return where((number) => read.swept(number) === swept && failed(number) && hits[fields.detail.index[number]]);
  }
  if (!errorsOf.has(swept)) errorsOf.set(swept, indexErrors(swept));
  const errors = errorsOf.get(swept);
  const [pasted, named] = [words(query), operatorsIn(query, errors.onnx)];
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
    const bonus = operators.some((operator) => named.has(operator)) ? LEAST_SIMILARITY : 0;
    scores[key] = Math.max(share(detail), share(cause)) + bonus;
  }
  const bar = scores.reduce((least, score) => Math.max(least, 0.9 * score), LEAST_SIMILARITY);
  return where((number) => read.swept(number) === swept && scores[fields.detail.index[number]] >= bar);
}
