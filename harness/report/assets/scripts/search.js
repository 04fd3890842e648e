// Finding cells by case, torch or ONNX operator, setting, or the text of an error.

import { cases, count, fields } from "report/data.js";
import { LOOKS } from "report/looks.js";
import { parse } from "report/query.js";
import { aboutItsOperators, isReworded, similar, verbatim, words } from "report/similar-errors.js";
import { casesOf, fold } from "report/subjects.js";

const MOST_TERMS = 24;
const SHORTEST_PASTE = 4; // words

/** The text to search in each field. */
const TEXTS = {
  case_key: (key, i) => [key, cases[i]?.source, cases[i]?.link, ...(cases[i]?.tags ?? [])].join("\n"),
  sample: (sample) => sample?.call ?? "",
  operators: (operators) => Object.keys(operators).join("\n"),
  aten_ops: (names) => names.map((name) => `aten::${name}`).join("\n"),
  detail: (detail) => detail,
  known: (known) => (known ? `${known.reason}\n${known.link ?? ""}\n${known.issue ?? ""}` : ""),
  status: (status) => `${status}\n${LOOKS[status].label}`,
  mode: (mode) => mode ?? "",
};

let texts;

/** Clear `found` for the cells whose value of a field is not among the hits. */
function keep(found, name, hits) {
  const { index } = fields[name];
  for (let number = 0; number < count; number++) found[number] &= hits[index[number]];
}

/** Keep the cells in which a word of one of the fields starts with the term: "linear" is not in "bilinear". */
function keepContaining(found, term) {
  const spaced = (text) => text.replace(/(?<=[a-z])(?=[A-Z])/g, "_").toLowerCase();
  texts ??= Object.entries(TEXTS).map(([name, text]) => [name, fields[name].values.map((v, i) => spaced(text(v, i)))]);
  const letters = [...fold(term)].map((letter) => letter.replace(/[\\^$.*+?()[\]{}|/]/, "\\$&"));
  const pattern = new RegExp((/^[a-z]/i.test(term) ? "(?<![a-z])" : "") + letters.join("[_-]*"));
  const holds = new Uint8Array(count);
  for (const [name, all] of texts) {
    const [hits, { index }] = [all.map((text) => pattern.test(text)), fields[name]];
    if (hits.includes(true)) for (let number = 0; number < count; number++) holds[number] |= hits[index[number]];
  }
  for (let number = 0; number < count; number++) found[number] &= holds[number];
}

/**
 * Search the sweep, or all other cells. `found[number]` is 1 for each cell that matches.
 * `approximate` is set where only similar errors do. The rest is as `parse` gives it.
 */
export function search(text, swept) {
  if (isReworded(text)) return { found: similar(text, swept), settings: {}, terms: [text] };
  const query = parse(text);
  const { settings, terms, subject } = query;
  const isPaste = !subject && terms.length > 1 && words(text).size >= SHORTEST_PASTE;
  // In an error, "ONNX" and "TVM" are no settings.
  const same = isPaste && verbatim(text, swept);
  if (same && same.includes(1)) return { found: same, settings: {}, terms };

  const found = Uint8Array.from(fields.swept.index, (index) => fields.swept.values[index] === swept);
  const own = subject && casesOf(subject);
  const isAbout = subject && found.some((isIn, number) => isIn && own[fields.case_key.index[number]]);
  for (const [name, wanted] of Object.entries(settings))
    keep(
      found,
      name,
      fields[name].values.map((value) => wanted.includes(value)),
    );
  if (isAbout) keep(found, "case_key", own);
  else if (terms.length > MOST_TERMS) found.fill(0);
  else for (const term of terms) if (found.includes(1)) keepContaining(found, term);
  if (isPaste) keep(found, "detail", aboutItsOperators(text));
  if (found.includes(1) || !isPaste) return { found, ...query };
  return { found: similar(text, swept), settings: {}, terms, approximate: true };
}
