// A sweep's cells by operator, and what an operator's samples add up to.

import { counts, failed, passed, read } from "report/data.js";
import { LOOKS } from "report/looks.js";
import { settings, settingText, sweptRows } from "report/rows.js";

/** Of an operator in one release and lane. A single wrong answer outweighs any number of passes. */
export const VERDICTS = {
  pass: { ...LOOKS.pass, label: "All samples pass" },
  partly: { glyph: "◐", tone: "doubt", label: "Some pass" },
  mismatch: { ...LOOKS.mismatch, label: "Wrong answer" },
  fails: { ...LOOKS.export_error, label: "Fails" },
  inconclusive: LOOKS.inconclusive,
  none: { ...LOOKS.not_applicable, label: "No result" },
};

/** `numbers` are the cells of its samples. */
function verdict(numbers) {
  const judged = numbers.filter(counts);
  if (!judged.length) return "none";
  if (judged.some((number) => read.status(number) === "mismatch")) return "mismatch";
  if (judged.some(passed)) return judged.every(passed) ? "pass" : "partly";
  return judged.some((number) => failed(number) || read.other_opset(number)) ? "fails" : "inconclusive";
}

const telling = settings.filter(
  ({ key }) => ["exporter", "runtime"].includes(key) || sweptRows.some((row) => row[key] !== sweptRows[0][key]),
);
const laneOf = (row) => telling.map(({ key }) => settingText(row, key)).join(" · ");
const split = (row) => row.name.match(/^([^[]*)(?:\[dtype=(\w+))?/);
const hasDtypes = sweptRows.some((row) => split(row)[2] !== split(sweptRows[0])[2]);

function collect() {
  const operators = new Map();
  const lanes = new Map();
  for (const row of sweptRows) {
    const [, name, dtype] = split(row);
    const [key, lane] = [`${name} ${dtype}`, laneOf(row)];
    if (!operators.has(key)) operators.set(key, { name, dtype: hasDtypes && dtype, lanes: new Map() });
    const own = operators.get(key).lanes;
    if (!own.has(lane)) own.set(lane, []);
    own.get(lane).push(row);
    lanes.set(lane, row.type);
  }
  return { operators: [...operators.values()], lanes };
}

/**
 * A lane is one exporter and runtime, with the export type and opset where those vary; `lanes` gives each one's
 * export type. An operator has the rows of its samples in each lane.
 */
export const { operators, lanes } = collect();

/** The columns in which anything was swept. */
export const sweptColumns = [...new Set(sweptRows.flatMap((row) => Object.keys(row.cells).map(Number)))].sort(
  (a, b) => a - b,
);

/** The rows of an operator's samples in one lane and release. */
export const samples = (operator, lane, column) =>
  (operator.lanes.get(lane) ?? []).filter((row) => column in row.cells);

/** Null where it was not run. */
export function verdictOf(operator, lane, column) {
  const numbers = samples(operator, lane, column).map((row) => row.cells[column]);
  return numbers.length ? verdict(numbers) : null;
}
