// Tiny real architectures against exporters and runtimes, on the newest torch that ran them.

import { cellButton } from "report/cell-button.js";
import { columns, failed, newestFirst, read } from "report/data.js";
import { h } from "report/dom.js";
import { reasonOf } from "report/finding.js";
import { byLaneIn } from "report/lanes.js";
import { isArchitecture, rowOf, rows } from "report/rows.js";
import { caseName, laneCell, laneTable, setTabStop } from "report/table.js";

const laneOf = (row) => `${row.exporter} · ${row.runtime}`;

/** Why it fails, or else what its pass covers and assumes. */
function remark(own, column) {
  const numbers = own.toSorted(byLaneIn(column)).map((row) => row.cells[column]);
  const why = (number) => h("div", {}, `${laneOf(rowOf[number])}: `, reasonOf(number));
  if (numbers.some(failed)) return numbers.filter(failed).map(why);
  const assumes = numbers.some((number) => read.assumptions(number).length) ? ". It has assumptions" : "";
  const ran = Math.min(...numbers.map((number) => read.probes(number)?.ran ?? 0));
  return numbers.every(read.works)
    ? `Passes on the examples and ${ran} probes${assumes}.`
    : numbers.map(read.detail).find(Boolean);
}

export function architecturesView() {
  const all = rows.filter((row) => isArchitecture(row) && row.type === "ONNX" && row.opset === "default");
  const column = newestFirst.find((at) => all.some((row) => at in row.cells));
  if (column === undefined) return null;
  const shown = all.filter((row) => column in row.cells);
  const lanes = [...new Set(shown.toSorted(byLaneIn(column)).map(laneOf))];
  const { box, table, body } = laneTable("Architectures against exporters", "Architecture", lanes);
  for (const own of Map.groupBy(shown, (row) => row.caseKey).values()) {
    const cell = (lane) =>
      own.filter((row) => laneOf(row) === lane).map((row) => cellButton(row, column, { tabindex: "-1" }));
    const name = h("th", { scope: "row" }, caseName(own[0].name));
    const cells = lanes.map((lane) => laneCell(lane, cell(lane)));
    body.append(h("tr", { class: "first" }, name, cells, h("td", { class: "remark" }, remark(own, column))));
  }
  setTabStop(table);
  const note = `Tiny models with random weights, on torch ${columns[column].name}.`;
  return { id: "architectures", title: "Architectures", note, content: box };
}
