// Finding cells by case, torch or ONNX operator, or by the text of an error.

import { cases, count, failed, fields } from "report/data.js";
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
let errors;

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

function containingAll(terms) {
  const found = new Uint8Array(count).fill(1);
  for (const term of terms) {
    const hits = containing(term);
    for (let number = 0; number < count; number++) found[number] &= hits[number];
    if (!found.includes(1)) break;
  }
  return found;
}

/** The words of each error line, weighted so that one which few errors share counts most. */
function indexErrors() {
  const { detail, cause } = fields;
  const lines = new Map();
  for (let number = 0; number < count; number++) {
    const key = detail.index[number];
    if (failed(number) && !lines.has(key)) {
      lines.set(key, [words(detail.values[key]), words(cause.values[cause.index[number]])]);
    }
  }
  const uses = new Map();
  for (const [line] of lines.values()) for (const word of line) uses.set(word, (uses.get(word) ?? 0) + 1);
  return { lines, weight: (word) => Math.log(1 + lines.size / (uses.get(word) ?? 1)) };
}

/** A pasted error has wrappers, paths and node names of its own: look for the lines that it mostly contains. */
function similar(query) {
  errors ??= indexErrors();
  const pasted = words(query);
  function share(line) {
    let [shared, whole] = [0, 0];
    for (const word of line) {
      whole += errors.weight(word);
      if (pasted.has(word)) shared += errors.weight(word);
    }
    return line.size < 3 ? 0 : shared / whole;
  }
  const scores = new Float64Array(fields.detail.values.length);
  for (const [key, lines] of errors.lines) scores[key] = Math.max(...lines.map(share));
  const bar = scores.reduce((least, score) => Math.max(least, 0.95 * score), LEAST_SIMILARITY);
  return Uint8Array.from(fields.detail.index, (key) => scores[key] >= bar);
}

/** `found[number]` is 1 for each cell that matches. `approximate` is set where only similar errors do. */
export function search(query) {
  const terms = [...new Set(fold(query).split(/\s+/).filter(Boolean))];
  const found = terms.length <= MOST_TERMS ? containingAll(terms) : new Uint8Array(count);
  if (found.includes(1) || words(query).size < SHORTEST_PASTE) return { found, approximate: false };
  return { found: similar(query), approximate: true };
}
