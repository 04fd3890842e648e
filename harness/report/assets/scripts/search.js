// Finding cells by case, torch or ONNX operator, setting, or the text of an error.

import { cases, count, fields } from "report/data.js";
import { LOOKS } from "report/looks.js";
import { loosened, parse } from "report/query.js";
import { reworded } from "report/rewordings.js";
import { aboutItsOperators, failing, operatorsNamed, similar, verbatim, words } from "report/similar-errors.js";
import { casesOf, fold, subjectNamed } from "report/subjects.js";

const MOST_TERMS = 24;
const SHORTEST_PASTE = 4; // words
const LONGEST_REMARK = 8; // words, such as "softmax gives other values than in my notebook"
const ERROR = /\w(?:Error|Exception)\b|\bTraceback\b/;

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

function inScope(text, query, swept) {
  const { settings, terms, subject } = query;
  const isPaste = !subject && terms.length > 1 && words(text).size >= SHORTEST_PASTE;
  // In an error, "ONNX" and "TVM" are no settings.
  const same = isPaste && verbatim(text, swept);
  if (same && same.includes(1)) return { found: same, settings: {}, terms, isVerbatim: true };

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

const inBoth = (find) => [false, true].map(find);
const hasCells = ({ found }) => found.includes(1);

function ofReworded(text, { operators, isIt }) {
  const hits = fields.detail.values.map(isIt);
  const common = { settings: {}, terms: [text], operators };
  const exact = inBoth((swept) => ({ ...common, found: failing(swept, hits) }));
  if (exact.some(hasCells)) return exact;
  return inBoth((swept) => ({ ...common, found: similar(text, swept), approximate: true }));
}

/** Whether the subject that a text mentions answers it better than what its words found. */
function isBetter({ subject, isCode, isQuestion, rest }, text, results) {
  if (ERROR.test(text) && !isQuestion) return false;
  if (results.some(({ isVerbatim }) => isVerbatim)) return false;
  if (operatorsNamed(text).some((operator) => subjectNamed([operator]) !== subject)) return false;
  if (isQuestion || !results.some(hasCells)) return true;
  const isGuess = results.filter(hasCells).every(({ approximate }) => approximate);
  return isGuess && (isCode || rest.length <= LONGEST_REMARK);
}

/**
 * The results outside the sweep and in it. In each, `found[number]` is 1 for each cell that matches, and `approximate`
 * is set where only similar errors do. `operators` are those that a library's error says are missing.
 * The rest is as `parse` or `loosened` gives it.
 */
export function search(text) {
  const error = reworded(text);
  if (error) return ofReworded(text, error);
  const query = parse(text);
  const results = inBoth((swept) => inScope(text, query, swept));
  const loose = !query.subject && loosened(query);
  return loose && isBetter(loose, text, results) ? inBoth((swept) => inScope(text, loose, swept)) : results;
}
