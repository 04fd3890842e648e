// A row is one case under one exporter, export type, opset and runtime, with its cell in each release.

import { architectureFiles, cases, count, fields, read } from "report/data.js";
import { byExporter, leading } from "report/lanes.js";
import { byName } from "report/words.js";

function setting(key, label, field, compare) {
  const names = fields[field].values.map((value) => String(value ?? "default"));
  const options = names.toSorted(compare);
  return { key, label, options, index: fields[field].index, ranks: names.map((name) => options.indexOf(name)) };
}

export const settings = [
  setting("exporter", "Exporter", "exporter", byExporter),
  setting("type", "Export type", "export_type", leading("ONNX")),
  setting("opset", "Opset", "opset_requested", leading("default")),
  setting("runtime", "Runtime", "runtime", byName),
];

export const optionsOf = (key) => settings.find((each) => each.key === key).options;

export const settingText = (row, key) => (key === "opset" ? `opset ${row.opset}` : row[key]);

export const rowKey = (row) => [row.caseKey, ...settings.map(({ key }) => row[key])].join("|");

/** The place of each case: by file, then as in its source. */
function caseRanks() {
  const first = [];
  for (let number = 0; number < count; number++) first[fields.case_key.index[number]] ??= number;
  const compare = (a, b) =>
    byName(read.file(first[a]), read.file(first[b])) ||
    (cases[a]?.line ?? 0) - (cases[b]?.line ?? 0) ||
    byName(read.case(first[a]), read.case(first[b]));
  const ranks = [];
  [...first.keys()].sort(compare).forEach((index, rank) => (ranks[index] = rank));
  return ranks;
}

/** The row of each cell, by its number. */
export const rowOf = new Array(count);

function collect() {
  const ranksOfCases = caseRanks();
  const byPlace = new Map();
  for (let number = 0; number < count; number++) {
    let place = ranksOfCases[fields.case_key.index[number]];
    for (const { options, ranks, index } of settings) place = place * options.length + ranks[index[number]];
    // A sample's number may mean another sample in another release, and that one gets a row of its own.
    const sample = read.sample(number) ? `@${read.sample(number).digest}` : "";
    const identity = sample ? place + sample : place;
    let row = byPlace.get(identity);
    if (!row) {
      const [caseKey, swept] = [read.case_key(number) + sample, read.swept(number)];
      row = { place, caseKey, swept, file: read.file(number), name: read.case(number), cells: [] };
      for (const { key, options, ranks, index } of settings) row[key] = options[ranks[index[number]]];
      byPlace.set(identity, row);
    }
    row.cells[read.column(number)] = number;
    rowOf[number] = row;
  }
  return [...byPlace.values()].sort((a, b) => a.place - b.place);
}

/** `row.cells` is sparse: a cell's number at the index of each column in which it was run. */
export const allRows = collect();

/** Those of a sweep have a view of their own, and enter no other. */
export const sweptRows = allRows.filter((row) => row.swept);
export const rows = allRows.filter((row) => !row.swept);

export const isArchitecture = (row) => architectureFiles.includes(row.file);

/** A folder such as cases/_findings runs only on demand, so a pass rate that counted it would compare with no other. */
export const isExtra = (row) => /(^|[\\/])_[^\\/]*[\\/]/.test(row.file);

/** Whether a runtime is one release of ONNX Runtime, such as ort@1.18. */
export const isOrtRelease = (runtime) => runtime.startsWith("ort@");
