// Reading what a visitor typed: settings, the names of operators, and other words.

import { fields } from "report/data.js";

/** Without case, underscores and hyphens, GroupNorm is group_norm and GPT-2 is gpt2. */
export const fold = (text) => text.toLowerCase().replace(/(?<=\w)-(?=\w)|_/g, "");

const SETTINGS = ["exporter", "export_type", "runtime", "torch"];
const OTHER_SPELLINGS = {
  onnxruntime: "ort",
  apachetvm: "tvm",
  jit: "torchscript",
  "dynamo=true": "dynamo",
  "dynamo=false": "torchscript",
  wasm: "ort-web",
  webassembly: "ort-web",
  webgpu: "ort:webgpu",
  arm: "ort-arm64",
  arm64: "ort-arm64",
  avx2: "ort-avx2",
  relay: "tvm-relay",
  onednn: "ort:dnnl",
  dnnl: "ort:dnnl",
};
const NAMESPACES =
  /^(?:(?:torch|nn|functional|F|Tensor|ops|aten|torchvision|models|transformers|timm)\.|(?:aten|onnx)::)+(?=\w)/i;

/** The values of a setting that a word names. A release is named by its first two numbers too. */
function valuesOf(name, word) {
  const isRelease = (value) => value.startsWith(`${word}.`) && /\d\.\d/.test(word);
  const spelt = fold(Object.hasOwn(OTHER_SPELLINGS, fold(word)) ? OTHER_SPELLINGS[fold(word)] : word);
  return fields[name].values.filter((value) => fold(value) === spelt || isRelease(value));
}

function tidied(text) {
  const call = /^\s*(?:[\w.]+\s*=\s*)?([\w.:]+)\(.*\)/s; // as copied from a model's source
  return text
    .replace(call, "$1")
    .replace(/\bonnx runtime\b/gi, "ort")
    .replace(/\b(?:ort|onnxruntime)[\s=@v-]*(1\.\d+)[.\d]*/gi, "ort@$1")
    .replace(/\b(?:(?:py)?torch[\s=v-]*|v)(?=\d+\.\d)/gi, "");
}

/** `settings` has the wanted values of each field that was named. `terms` are the other words, without namespaces. */
export function parse(text) {
  const [settings, terms] = [{}, []];
  for (const word of new Set(tidied(text).split(/\s+/).filter(Boolean))) {
    const name = SETTINGS.find((each) => valuesOf(each, word).length);
    if (name) settings[name] = [...(settings[name] ?? []), ...valuesOf(name, word)];
    else terms.push(word.replace(NAMESPACES, "").replace(/\.(default|Tensor)$/, ""));
  }
  return { settings, terms };
}
