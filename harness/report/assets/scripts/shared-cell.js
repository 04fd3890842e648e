// The view that holds a cell. One that was opened by a shared link has no earlier view to close onto.

import { columns } from "report/data.js";
import { isArchitecture, isOrtRelease, settings } from "report/rows.js";
import { go, reveal, state } from "report/state.js";

/** The id of the view that a row belongs in, and the values under which that view shows it. */
function home({ row, column }) {
  if (row.swept) return ["operator-list", { swept: columns[column].name, lane: `${row.exporter} · ${row.runtime}` }];
  const isPlain = row.type === "ONNX" && row.opset === "default";
  if (isPlain && isArchitecture(row)) return ["architectures", {}];
  if (isPlain && isOrtRelease(row.runtime)) return ["ort-releases", { ort: row.exporter }];
  return ["matrix", Object.fromEntries(settings.map(({ key }) => [key, row[key]]))];
}

const buttonIn = (id, { row, column }) =>
  [...document.querySelectorAll(`#${id} [data-cell="${row.cells[column]}"]`)].find((each) => each.checkVisibility());

/** Views in which the link's other values put the cell, if they hold it, come before its own. */
export function holders(cell) {
  const { q, from, to } = state();
  const chosen = [q && "answer", (from || to) && "compare", "verdict"].filter((id) => id && buttonIn(id, cell));
  return [...chosen, home(cell)[0], "matrix"];
}

/** A long table is drawn a batch at a time. */
function drawnButton(id, cell) {
  const more = document.querySelector(`#${id} > button.more`);
  while (!buttonIn(id, cell) && more?.checkVisibility()) more.click();
  return buttonIn(id, cell);
}

export function showInItsView(cell) {
  const [own, values] = home(cell);
  let button = holders(cell)
    .slice(0, -1)
    .map((id) => buttonIn(id, cell))
    .find(Boolean);
  if (!button) {
    go(values, { replace: true });
    button = drawnButton(own, cell);
  }
  if (!button) return document.getElementById(own) && reveal(own);
  button.scrollIntoView({ block: "center" });
  button.focus({ preventScroll: true });
}
