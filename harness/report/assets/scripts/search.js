// Finding cells by case, torch or ONNX operator, setting, or the text of an error.

import { cases, count, fields } from "report/data.js";
import { LOOKS } from "report/looks.js";
import { fold, parse } from "report/query.js";
import { isReworded, similar, words } from "report/similar-errors.js";
import { casesAbout } from "report/subjects.js";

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

/** The operator, module or architecture that some words name, as { name, cases }. */
function subjectOf(terms) {
  if (!terms.length || terms.length >= SHORTEST_PASTE) return null;
  const whole = terms.join(" ");
  for (const name of [whole, whole.replace(/^[\w.]+\.(?!py$)(?=\w+$)/, "")]) {
    const about = casesAbout(name.replaceAll(" ", "_")); // the second try is for a method, as in x.cumsum
    if (about) return { name, cases: about };
  }
  return null;
}

/**
 * Search the sweep, or all other cells. `found[number]` is 1 for each cell that matches.
 * `approximate` is set where only similar errors do, and `subject` where the text names something that cases are about.
 */
export function search(text, swept) {
  if (isReworded(text)) return { found: similar(text, swept), settings: {}, terms: [text] };
  const { settings, terms } = parse(text);
  const subject = subjectOf(terms);
  const found = Uint8Array.from(fields.swept.index, (index) => fields.swept.values[index] === swept);
  const isAbout = subject && found.some((isIn, number) => isIn && subject.cases[fields.case_key.index[number]]);
  for (const [name, wanted] of Object.entries(settings))
    keep(
      found,
      name,
      fields[name].values.map((value) => wanted.includes(value)),
    );
  if (isAbout) keep(found, "case_key", subject.cases);
  else if (terms.length > MOST_TERMS) found.fill(0);
  else for (const term of terms) if (found.includes(1)) keepContaining(found, term);
  if (found.includes(1) || subject || words(text).size < SHORTEST_PASTE) return { found, settings, terms, subject };
  return { found: similar(text, swept), settings: {}, terms, approximate: true };
}
