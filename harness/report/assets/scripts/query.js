// Reading what a visitor typed: settings, a subject, and other words.

import { fields } from "report/data.js";
import { fold, subjectNamed, withoutNamespace } from "report/subjects.js";

const SETTINGS = ["exporter", "export_type", "runtime", "torch"];
const OTHER_SPELLINGS = {
  onnxruntime: "ort",
  apachetvm: "tvm",
  jit: "torchscript",
  "dynamo=true": "dynamo",
  "dynamo=false": "torchscript",
  web: "ort-web",
  browser: "ort-web",
  wasm: "ort-web",
  webassembly: "ort-web",
  webgpu: "ort:webgpu",
  arm: "ort-arm64",
  arm64: "ort-arm64",
  aarch64: "ort-arm64",
  cv2: "opencv",
  avx2: "ort-avx2",
  relay: "tvm-relay",
  onednn: "ort:dnnl",
  dnnl: "ort:dnnl",
};
/** Python's operators, by the torch call that each makes. */
const SIGNS = {
  "+": "add",
  "-": "sub",
  "*": "mul",
  "/": "div",
  "//": "floor_divide",
  "%": "remainder",
  "**": "pow",
  "@": "matmul",
  "&": "bitwise_and",
  "|": "bitwise_or",
  "^": "bitwise_xor",
  "<<": "bitwise_left_shift",
  ">>": "bitwise_right_shift",
};
const EXPRESSION = /^\s*(?:[a-z]|\d+) ?([-+*/%@&|^<>]{1,2}) ?(?:[a-z]|[\d.]+)(?=\s|$)/i; // such as x % 2
const MOST_NAME_WORDS = 4; // as in "scaled dot product attention"
const QUESTION = /^\s*(?:is|are|does|do|can|will|would|should|how|what|which|why)\s|\?\s*$/i;
/** The words of a question that are not about its subject. */
const FILLER = new RegExp(
  "^(?:is|are|does|do|doesn't|can|will|would|should|how|what|which|why|i|we|it|my|a|an|the|be|to|in|on|with|under|" +
    "for|of|about|and|when|still|now|well|safe(?:ly)?|ok(?:ay)?|fine|right|wrong|broken|correct(?:ly)?|compatible|" +
    "(?:export|convert|support|work|fail|deploy)(?:s|ed|ing|able|er)?|runs?|us(?:e|ing)|(?:py)?torch|" +
    "(?:layer|operator|op|model|module|function)s?)$",
  "i",
);
/** Names of torch calls that, as plain words in a sentence, are seldom meant so. */
const EVERYDAY = /^(?:.|all|any|where|long|short|real|full|empty|equal|half|double|float|put|take|mode|python|faster)$/i;
const AS_CODE = /\w[_.:\d]|[a-z][A-Z]/;
/** A release as torch prints it: 2.5, 2.5.1, 2.5.1+cpu, 2.6.0a0+git1a2b3c or 2.7.0.dev20250101. */
const RELEASE = /^([12]\.\d+)(\.\d+)?((?:a|b|rc|\.dev|\.post)\d+)?(?:\+[\w.]+)?$/;

function valuesOf(name, word) {
  const spelt = fold(Object.hasOwn(OTHER_SPELLINGS, fold(word)) ? OTHER_SPELLINGS[fold(word)] : word);
  return fields[name].values.filter((value) => fold(value) === spelt);
}

/** The releases that a word names. `missing` is set if it names one that was not run: others of its series stand in. */
function releasesOf(word) {
  const [, series, patch = "", build = ""] = word.match(RELEASE) ?? [];
  if (!series) return null;
  const named = series + patch + build;
  if (fields.torch.values.includes(named)) return { values: [named] };
  const values = fields.torch.values.filter((value) => value.startsWith(`${series}.`));
  return { values, missing: patch || !values.length ? named : undefined };
}

function tidied(text) {
  const call = /^\s*(?:[\w.]+\s*=\s*)?([\w.:]+)\(.*\)/s; // as copied from a model's source
  const plain = QUESTION.test(text) ? text.replace(/(?<=\w)\(.*\)/s, "").replace(/[?,`]|\.\s*$/g, " ") : text;
  return plain
    .replace(call, "$1")
    .replace(EXPRESSION, (written, sign) => (SIGNS[sign] ? `torch.${SIGNS[sign]}` : written))
    .replace(/\b(?:torch\.onnx\.)?OperatorExportTypes\./g, "")
    .replace(/\bonnx runtime\b/gi, "ort")
    .replace(/\b(?:ort|onnxruntime)[\s_-]+(?:web[\s/]+(?=webgpu))?(web(?:gpu)?|wasm|arm(?:64)?|aarch64)\b/gi, "$1")
    .replace(/\b(?:ort|onnxruntime)[\s=@v-]*(1\.\d+)[.\d]*/gi, "ort@$1")
    .replace(/\b(?:(?:py)?torch[\s=v-]*|v)(?=\d+\.\d)/gi, "");
}

const named = (words) => (words.length && words.length <= MOST_NAME_WORDS ? subjectNamed(words) : null);

/** The subjects that stand among other words, as { subject, asked, isCode }. The likeliest to be meant comes first. */
function mentions(words) {
  const found = [];
  const isPart = (word) => word && (!FILLER.test(word) || /^layer$/i.test(word)); // "is in" is not torch.isin
  for (let start = 0; start < words.length; start++)
    for (let size = Math.min(MOST_NAME_WORDS, words.length - start); size > 0; size--) {
      const some = words.slice(start, start + size);
      const [subject, asked] = [some.every(isPart) && named(some), some.join(" ")];
      if (!subject || (EVERYDAY.test(asked) && words.length > 2)) continue;
      found.push({ subject, asked, isCode: size > 1 || AS_CODE.test(asked) });
      start += size - 1;
      break;
    }
  return found.sort((a, b) => b.isCode - a.isCode || b.asked.length - a.asked.length);
}

/**
 * A query that is no one name, read as being about the subject that it mentions. Null if it mentions none.
 * `leftOut` has the words that are then not used, and `others` the further subjects among them.
 */
export function loosened(query) {
  const words = query.rest.map((word) => word.replace(/^\W+|(?:\(.*|'s|\W+)$/g, ""));
  const [first, ...others] = mentions(words);
  if (!first) return null;
  const leftOut = words.filter((word) => word && !FILLER.test(word) && !first.asked.split(" ").includes(word));
  const further = new Set(others.map(({ subject }) => subject).filter((subject) => subject !== first.subject));
  return { ...query, ...first, terms: [withoutNamespace(first.asked)], leftOut, others: [...further] };
}

/**
 * `settings` has the wanted values of each field that was named, and `missing` a release that was not run.
 * `rest` are the other words, and `terms` those to look for. `subject` is what they name, if anything, as `asked`.
 */
export function parse(text) {
  const words = [...new Set(tidied(text).split(/\s+/).filter(Boolean))];
  const isPaste = words.filter((word) => !FILLER.test(word)).length > 2 * MOST_NAME_WORDS;
  const [settings, rest] = [{}, []];
  let missing;
  for (const word of words) {
    const releases = !isPaste && releasesOf(word);
    const name = releases ? "torch" : SETTINGS.find((each) => valuesOf(each, word).length);
    if (name) settings[name] = [...(settings[name] ?? []), ...(releases ? releases.values : valuesOf(name, word))];
    else rest.push(word);
    if (releases) missing ??= releases.missing;
  }
  const core = rest.filter((word) => !FILLER.test(word));
  const subject = named(rest) ?? named(core);
  const isAsking = subject ? !named(rest) : QUESTION.test(text) && (core.length || Object.keys(settings).length);
  const used = isAsking ? core : rest;
  const [terms, asked] = [used.map(withoutNamespace), used.join(" ")];
  return { settings, missing, subject, asked, rest, terms, isQuestion: QUESTION.test(text) };
}
