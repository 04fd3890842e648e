// The cases and swept operators that are about an operator, a module or an architecture.

import { cases, count, fields, read } from "report/data.js";
import { fold } from "report/query.js";

/** Each line holds the names of one thing, folded. The first is how the sweep calls it. */
const SYNONYMS = [
  "interpolate upsample resize upsamplenearest upsamplebilinear upsamplingnearest upsamplingbilinear",
  "scaleddotproductattention sdpa",
  "multiheadattentionforward multiheadattention mha",
  "binarycrossentropywithlogits bcewithlogitsloss",
  "binarycrossentropy bceloss",
  "crossentropy crossentropyloss",
  "kldiv kldivloss",
  "conv convolution",
  "pad reflectionpad replicationpad zeropad constantpad circularpad",
  "silu swish",
  "gridsample gridsampler",
  "cat concat concatenate",
  "clamp clip",
].map((line) => line.split(" "));
const CONTAINERS = new Set(["module", "sequential", "parameter", "functional", "modulelist"]);

/** MaxPool2d is { thing: "maxpool", axes: "2d" }. */
function nameOf(text) {
  const [, stem, axes] = fold(text).match(/^(.*?)([123]d)?(?:withindices)?$/s);
  return { stem, axes, thing: SYNONYMS.find((names) => names.includes(stem))?.[0] ?? stem };
}

const isSame = (wanted, name) =>
  wanted.thing === name.thing && (!wanted.axes || !name.axes || wanted.axes === name.axes);

/** Every run of whole words in a name: max_pool_ceil has "maxpool", but not "maxpo". */
function phrases(name) {
  const words = name
    .toLowerCase()
    .replace(/(?<=[a-z])[123]d/g, "")
    .split(/[_.]/);
  return new Set(
    words.flatMap((_, start) => words.slice(start).map((_, n) => words.slice(start, start + n + 1).join(""))),
  );
}

/** linalg.norm.subgradients_at_zero is linalg.norm, and nn.functional.pad.reflect is pad. */
function sweptNames(operator) {
  const [, space, name] = operator.match(
    /^(?:nn\.functional\.|torch\.ops\.aten\.|(linalg|fft|special|masked|sparse|signal\.windows)\.)?([^.]*)/,
  );
  const short = operator.replace(/^nn\.functional\./, "");
  return [short, ...(space ? [`${space}.${name}`] : []), ...(["masked", "sparse"].includes(space) ? [] : [name])];
}

function describe() {
  const all = [];
  for (let number = 0; number < count; number++) {
    const at = fields.case_key.index[number];
    all[at] ??= { name: read.case(number).replace(/\[.*/s, ""), swept: read.swept(number), aten: new Set() };
    for (const name of read.aten_ops(number)) all[at].aten.add(name);
  }
  return all.map(({ name, swept, aten }, at) => {
    if (swept) return { swept, phrases: new Set(), main: sweptNames(name).map(nameOf), calls: [] };
    const named = (pattern) => Array.from((cases[at]?.source ?? "").matchAll(pattern), (match) => nameOf(match[1]));
    const layers = named(/\b(?:nn|F|functional)\.(\w+)/g).filter(({ thing }) => !CONTAINERS.has(thing));
    // A network calls many layers, and is about none of them unless its name says so.
    const main = new Set(layers.map(({ thing }) => thing)).size === 1 ? layers : [];
    const calls = [...named(/[."](\w+)/g), ...[...aten].map(nameOf)];
    return { swept, phrases: phrases(name), main, calls, words: named(/"(\w+)"/g) };
  });
}

let described;

/** Which cases, by their index among the case keys, are about the term. Null if none is. */
export function casesAbout(term) {
  described ??= describe();
  const wanted = nameOf(term);
  const inName = (one) => one.phrases.has(wanted.stem) || one.phrases.has(wanted.thing);
  const callsIt = (one) => [...one.main, ...(inName(one) ? one.calls : [])].some((name) => isSame(wanted, name));
  const isOnnx = fields.operators.values.some((operators) => Object.hasOwn(operators, term));
  const sized = wanted.stem.replace(/\d+$/, ""); // resnet50
  const tests = [
    callsIt,
    ...(isOnnx
      ? []
      : [inName, (one) => one.words?.some((name) => isSame(wanted, name)), (one) => one.phrases.has(sized)]),
  ];
  return tests.map((test) => described.map(test)).find((hits) => hits.includes(true)) ?? null;
}
