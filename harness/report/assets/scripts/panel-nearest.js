// The smallest changes of settings under which this case was run and passed, in the same runtime.

import { openCell } from "report/cell-button.js";
import { columns, counts, read } from "report/data.js";
import { h } from "report/dom.js";
import { LOOKS, mark } from "report/looks.js";
import { forRelease } from "report/panel-release.js";
import { allRows, settingText } from "report/rows.js";

const MOST = 4;
// Changing an argument is easier than changing what is installed. What is deployed cannot be changed at all.
const COSTS = { opset: 1, type: 1, exporter: 2, torch: 3 };

function option(cell, from, row, column) {
  const changes = Object.keys(COSTS).filter((key) =>
    key === "torch" ? column !== cell.column : row[key] !== from[key],
  );
  const releases = column > cell.column ? column - cell.column : cell.column - column + columns.length; // newer first
  const opsets = Math.abs((read.opset(row.cells[column]) ?? 0) - (cell.opset ?? cell.opset_requested ?? 0));
  const cost = changes.reduce((sum, key) => sum + COSTS[key], 0) + releases / (4 * columns.length) + opsets / 1e4;
  return { row, column, changes, cost };
}

function button({ row, column, changes }) {
  const text = (key) => (key === "torch" ? `torch ${columns[column].name}` : settingText(row, key));
  const onclick = () => openCell(row, column);
  return h("li", {}, h("button", { type: "button", onclick }, mark(LOOKS.pass), changes.map(text).join(" + ")));
}

export function nearest(cell, from) {
  if (cell.works || (!counts(cell.number) && (cell.swept || cell.status !== "not_applicable"))) return null;
  const options = allRows
    .filter((row) => row.caseKey === from.caseKey && row.runtime === from.runtime && row.type === "ONNX")
    .flatMap((row) =>
      row.cells.flatMap((number, column) => (read.works(number) ? [option(cell, from, row, column)] : [])),
    )
    .sort((a, b) => a.cost - b.cost);
  const best = [];
  for (const each of options) {
    if (!best.some(({ changes }) => changes.every((key) => each.changes.includes(key)))) best.push(each);
  }
  const title = `Nearest settings that pass in ${from.runtime}`;
  const content = best.length
    ? h("ul", { class: "nearest" }, best.slice(0, MOST).map(button))
    : h("p", {}, `In ${from.runtime}, it passes under none of the settings that were run with export type ONNX.`);
  const release = forRelease(cell);
  if (!release) return { title, content };
  return { title: release.title, content: [release.content, best.length > 0 && [h("h3", {}, title), content]] };
}
