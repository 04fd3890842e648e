// A sweep's cells by operator, and what an operator's samples add up to.

import { counts, isWrong, read } from "report/data.js";
import { byLane } from "report/lanes.js";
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

/** Unlike `read.works`, this counts a right answer whose mode is broken: "Fails" would be false of it. */
const passed = (number) => read.status(number) === "pass" && !read.other_opset(number);

/** `numbers` are the cells of its samples. */
function verdict(numbers) {
  if (!numbers.some(counts)) return "none";
  const judged = numbers.filter((number) => counts(number) && read.status(number) !== "inconclusive");
  if (!judged.length) return "inconclusive";
  if (judged.some(isWrong)) return "mismatch";
  if (judged.some(passed)) return judged.every(passed) ? "pass" : "partly";
  return "fails";
}

const telling = settings.filter(
  ({ key }) => ["exporter", "runtime"].includes(key) || sweptRows.some((row) => row[key] !== sweptRows[0][key]),
);
const laneOf = (row) => telling.map(({ key }) => settingText(row, key)).join(" · ");
export const dtypeOf = (row) => row.name.match(/\[dtype=(\w+)/)?.[1];

function collect() {
  const operators = new Map();
  const rowOfLane = new Map();
  for (const row of sweptRows) {
    const [[name], lane] = [row.name.split("["), laneOf(row)];
    if (!operators.has(name)) operators.set(name, { name, lanes: new Map() });
    const own = operators.get(name).lanes;
    if (!own.has(lane)) own.set(lane, []);
    own.get(lane).push(row);
    rowOfLane.set(lane, row);
  }
  const lanes = [...rowOfLane].sort(([, a], [, b]) => byLane(a, b)).map(([lane, row]) => [lane, row.type]);
  return { operators: [...operators.values()], lanes: new Map(lanes) };
}

export const dtypes = [...new Set(sweptRows.map(dtypeOf))].filter(Boolean).sort();

/** The dtype that the URL's values choose, or null for all of them. */
export const chosenDtype = ({ dtype }) => (dtypes.includes(dtype) ? dtype : null);

/**
 * A lane is one exporter and runtime, with the export type and opset where those vary; `lanes` gives each one's
 * export type. An operator has the rows of its samples in each lane, whatever their dtypes.
 */
export const { operators, lanes } = collect();

/** The columns in which anything was swept. */
export const sweptColumns = [...new Set(sweptRows.flatMap((row) => Object.keys(row.cells).map(Number)))].sort(
  (a, b) => a - b,
);

/** The rows of an operator's samples in one lane and release, and of one dtype if that is given. */
export const samples = (operator, lane, column, dtype) =>
  (operator.lanes.get(lane) ?? []).filter((row) => column in row.cells && (!dtype || dtypeOf(row) === dtype));

/** Null where it was not run. */
export function verdictOf(operator, lane, column, dtype) {
  const numbers = samples(operator, lane, column, dtype).map((row) => row.cells[column]);
  return numbers.length ? verdict(numbers) : null;
}
