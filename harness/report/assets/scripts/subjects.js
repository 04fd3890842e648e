// The torch calls and models that a visitor may ask about, and their support, as harness/report/answers worked it out.

import { answers, cellsWhere, failed, fields, read } from "report/data.js";

/** Without case, underscores and hyphens, GroupNorm is group_norm and GPT-2 is gpt2. */
export const fold = (text) => text.toLowerCase().replace(/(?<=\w)-(?=\w)|_/g, "");

const NAMESPACES =
  /^(?:(?:torch|nn|functional|F|Tensor|ops|aten|torchvision|models|transformers|timm)\.|(?:aten|onnx)::)+(?=\w)/i;

export const withoutNamespace = (word) => word.replace(NAMESPACES, "").replace(/\.(default|Tensor)$/, "");

const byFoldedName = new Map(answers.subjects.flatMap((subject) => subject.names.map((name) => [name, subject])));

/** How transformers names the classes of an architecture, as in GPT2LMHeadModel and BertForMaskedLM. */
const MODEL_CLASS =
  /^(\w+?)(?:Text|Vision|Encoder|LMHead|DoubleHeads)?(?:Model(?:With\w+)?|For[a-z]{4,}|Config|Transformer)(?:\.from_\w+)?$/i;

/** The name of the architecture of a class, or of one of its sizes or versions. */
function modelName(bare) {
  const stem = fold(bare.match(MODEL_CLASS)?.[1] ?? bare);
  const names = [stem, stem.match(/^([a-z]*net|llama|vit|bert|qwen|swin|convnext|deeplab)v?\d+$/)?.[1]];
  return names.find((name) => byFoldedName.get(name)?.titles.some((title) => !title.includes(".")));
}

/** The subject that some words name, such as "nn.GroupNorm", "group norm", "x.cumsum" or "resnet50". */
export function subjectNamed(words) {
  const written = words.join("_");
  const bare = withoutNamespace(written);
  const method = bare.match(/^\w+\.(?!py$)(\w+)$/)?.[1];
  // An in-place method comes before its namesake: Tensor.resize_ is not Resize.
  const keys = [written, bare, ...(method ? [`tensor.${method}`, method] : [])].flatMap((name) =>
    /[^_]_$/.test(name) ? [`${fold(name)}_`, fold(name)] : [fold(name)],
  );
  const key = [...keys, modelName(bare)].find((each) => byFoldedName.has(each));
  return key ? byFoldedName.get(key) : null;
}

/** For each case key, by its index, whether it belongs to the subject. */
export function casesOf(subject) {
  const belongs = new Uint8Array(fields.case_key.values.length);
  for (const index of subject.cases) belongs[index] = 1;
  return belongs;
}

/** The narrowest subject of each of these cells' cases. */
export function subjectsOf(numbers) {
  const narrowest = new Map();
  for (const subject of answers.subjects.toSorted((a, b) => b.cases.length - a.cases.length))
    for (const index of subject.cases) narrowest.set(index, subject);
  return [...new Set(numbers.map((number) => narrowest.get(fields.case_key.index[number])))].filter(Boolean);
}

/** A cell's lane, with the fields of `Lane` in tables.py in their order. */
export const laneAt = (number) => ({
  column: read.column(number),
  export_type: read.export_type(number),
  exporter: read.exporter(number),
  runtime: read.runtime(number),
});

export const cellsByLane = (numbers) => Map.groupBy(numbers, (number) => Object.values(laneAt(number)).join());

/** The cells that fail in `ort` under a lane's settings, of cases that the lane did not run. */
function untried(numbers, byLane) {
  const run = new Set(numbers.map(read.case_key));
  const inOrt = byLane.get(Object.values({ ...laneAt(numbers[0]), runtime: "ort" }).join()) ?? [];
  return inOrt.filter((number) => failed(number) && !run.has(read.case_key(number)));
}

/** A subject's lanes: { column, export_type, exporter, runtime, verdict, working, total, caveats, cells, untried }. */
export function lanesOf(subject) {
  const belongs = casesOf(subject);
  const cells = cellsByLane(
    cellsWhere((number) => belongs[fields.case_key.index[number]] && read.status(number) !== "not_applicable"),
  );
  let place = 0;
  return subject.lanes.map((step, i) => {
    const lane = answers.lanes[(place += step)];
    const [support, numbers] = [answers.supports[subject.supports[i]], cells.get(lane.join())];
    const caveats = support.caveats.map((caveat) => ({ ...caveat, cells: caveat.cells.map((at) => numbers[at]) }));
    return { ...laneAt(numbers[0]), ...support, caveats, cells: numbers, untried: untried(numbers, cells) };
  });
}
