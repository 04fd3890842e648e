// What differs between two sides. A side is one torch, exporter and runtime, with its judged cells under plain ONNX.

import { cellsWhere, columns, counts, failed, isWrong, newestFirst, read } from "report/data.js";
import { byLaneIn } from "report/lanes.js";
import { outcome } from "report/looks.js";
import { rowOf } from "report/rows.js";

function side([key, numbers]) {
  const [first] = numbers;
  const column = read.column(first);
  const cells = new Map(numbers.map((number) => [`${rowOf[number].caseKey}|${rowOf[number].opset}`, number]));
  const [torch, exporter, runtime] = [columns[column].name, read.exporter(first), read.runtime(first)];
  return { key, cells, column, torch, exporter, runtime };
}

/** The newest torch first. */
export const sides = [
  ...Map.groupBy(
    cellsWhere((number) => counts(number) && read.export_type(number) === "ONNX"),
    (number) => [columns[read.column(number)].name, read.exporter(number), read.runtime(number)].join("|"),
  ),
]
  .map(side)
  .sort((a, b) => newestFirst.indexOf(a.column) - newestFirst.indexOf(b.column) || byLaneIn(a.column)(a, b));

/** A wrong answer is worse than an error, since nobody notices it. */
const harm = (number) => (isWrong(number) ? 3 : failed(number) ? 2 : read.works(number) ? 0 : 1);

/** Only a pass is better. A wrong answer that becomes an error has changed, and is no more use than it was. */
function direction([old, now]) {
  const shown = (number) => outcome(rowOf[number], read.column(number));
  if (shown(old) === shown(now)) return "same";
  if (read.works(now)) return "better";
  return harm(now) > harm(old) ? "worse" : "other";
}

/** `worse`, `better` and `other` hold pairs of cells. `shared` holds one of each pair, and `alone` those without. */
export function compared(from, to) {
  const pairs = [...to.cells].filter(([key]) => from.cells.has(key)).map(([key, now]) => [from.cells.get(key), now]);
  const lacking = (one, other) => [...one.cells].filter(([key]) => !other.cells.has(key)).map(([, number]) => number);
  const { worse = [], better = [], other = [], same = [] } = Object.groupBy(pairs, direction);
  const order = (at) => (a, b) => harm(b[at]) - harm(a[at]) || read.swept(a[at]) - read.swept(b[at]);
  return {
    worse: worse.sort(order(1)),
    better: better.sort(order(0)),
    other: other.sort(order(0)),
    stillWrong: same.filter(([old]) => isWrong(old)).length,
    shared: pairs.map(([, now]) => now),
    alone: [...lacking(from, to), ...lacking(to, from)],
  };
}

/** Whether anything gets worse or better. */
export const differ = (from, to) =>
  [...to.cells].some(
    ([key, now]) => from.cells.has(key) && ["worse", "better"].includes(direction([from.cells.get(key), now])),
  );
