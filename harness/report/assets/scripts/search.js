// Finding cells by case, torch or ONNX operator, or by the text of an error.

import { cases, count, failed, fields, read } from "report/data.js";
import { LOOKS } from "report/looks.js";

const MOST_TERMS = 24;
const SHORTEST_PASTE = 4; // words
const LEAST_SIMILARITY = 0.5;

// Without underscores, GroupNorm finds group_norm.
const fold = (text) => text.toLowerCase().replaceAll("_", "");
const words = (text) => new Set(fold(text).match(/[\p{L}][\p{L}\d]+/gu));

/** The text to search in each field. */
const TEXTS = {
  case_key: (key, i) => [key, cases[i]?.source, cases[i]?.link, ...(cases[i]?.tags ?? [])].join("\n"),
  sample: (sample) => sample?.call ?? "",
  operators: (operators) => Object.keys(operators).join("\n"),
  aten_ops: (names) => names.map((name) => `aten::${name}`).join("\n"),
  detail: (detail) => detail,
  known: (known) => (known ? `${known.reason}\n${known.link ?? ""}` : ""),
  status: (status) => `${status}\n${LOOKS[status].label}`,
  mode: (mode) => mode ?? "",
};
// These match only whole, or "ort" would find every export error.
const NAMES = ["exporter", "export_type", "runtime", "torch"];

let texts;
const errorsOf = new Map(); // by scope

/** The cells in which one of the fields holds the term. */
function containing(term) {
  texts ??= Object.entries(TEXTS).map(([name, text]) => [name, fields[name].values.map((v, i) => fold(text(v, i)))]);
  const named = NAMES.map((name) => [name, fields[name].values.map((value) => fold(value) === term)]);
  const exact = named.filter(([, hits]) => hits.includes(true));
  const bare = term
    .replace(/^(torch\.|nn\.|functional\.|f\.|onnx::)+(?=.)/, "")
    .replace(/^(?:ops\.)?aten\.(\w+).*/, "$1");
  const tables = exact.length ? exact : texts.map(([name, all]) => [name, all.map((text) => text.includes(bare))]);
  const found = new Uint8Array(count);
  for (const [name, hits] of tables) {
    const { index } = fields[name];
    if (hits.includes(true)) for (let number = 0; number < count; number++) found[number] |= hits[index[number]];
  }
  return found;
}

/** The cells of the sweep, or all the others. */
const scope = (swept) => Uint8Array.from(fields.swept.index, (index) => fields.swept.values[index] === swept);

function containingAll(terms, swept) {
  const found = scope(swept);
  for (const term of terms) {
    const hits = containing(term);
    for (let number = 0; number < count; number++) found[number] &= hits[number];
    if (!found.includes(1)) break;
  }
  return found;
}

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
function similar(query, swept) {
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
  return scope(swept).map((isIn, number) => isIn && scores[fields.detail.index[number]] >= bar);
}

/** `found[number]` is 1 for each cell that matches. `approximate` is set where only similar errors do. */
export function search(query, swept) {
  const terms = [...new Set(fold(query).split(/\s+/).filter(Boolean))];
  const found = terms.length <= MOST_TERMS ? containingAll(terms, swept) : new Uint8Array(count);
  if (found.includes(1) || words(query).size < SHORTEST_PASTE) return { found, approximate: false };
  return { found: similar(query, swept), approximate: true };
}
