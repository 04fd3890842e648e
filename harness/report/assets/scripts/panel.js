// The panel of the open cell. To add to it, write a part and list it in PARTS.

import { cellButton } from "report/cell-button.js";
import { cellAt, columns, newestFirst } from "report/data.js";
import { fill, h } from "report/dom.js";
import { LOOKS, mark, outcome } from "report/looks.js";
import { blame, places, repro } from "report/panel-blame.js";
import { cause } from "report/panel-cause.js";
import { dataSet } from "report/panel-data.js";
import { difference } from "report/panel-difference.js";
import { drift } from "report/panel-drift.js";
import { nearest } from "report/panel-nearest.js";
import { assumptions, coverage, failingProbe } from "report/panel-probes.js";
import { operators, rerun, source, versions } from "report/panel-record.js";
import { workarounds } from "report/panel-workarounds.js";
import { ranges } from "report/ranges.js";
import { allRows, rowKey, settings, settingText } from "report/rows.js";
import { showInItsView } from "report/shared-cell.js";
import { closeCell, state, watch } from "report/state.js";

/** Each takes the cell and its row, and returns { title, content }, or null if it has nothing to say. */
const PARTS = [
  cause,
  rerun,
  failingProbe,
  dataSet,
  drift,
  assumptions,
  coverage,
  blame,
  places,
  workarounds,
  nearest,
  releases,
  difference,
  repro,
  operators,
  source,
  versions,
];

function releases(cell, row) {
  if (row.cells.flat().length === 1) return null;
  const item = (column) => {
    const [{ name }, isOpen] = [columns[column], column === cell.column];
    const attributes = { id: `release-${column}`, "aria-current": isOpen && "true", tabindex: isOpen ? "0" : "-1" };
    return h("li", {}, cellButton(row, column, attributes), h("small", { title: name }, name));
  };
  function onkeydown({ key, target }) {
    const buttons = [...strip.querySelectorAll("button")];
    buttons[buttons.indexOf(target) + { ArrowLeft: -1, ArrowRight: 1 }[key]]?.focus();
  }
  const shown = newestFirst.filter((column) => !columns[column].variant || column in row.cells);
  const strip = h("ol", { class: "strip", onkeydown }, shown.map(item));
  return { title: "By release", content: [h("p", {}, ranges(row)), strip] };
}

function header(dialog, row, column) {
  const look = LOOKS[outcome(row, column)];
  const tags = [`torch ${columns[column].name}`, ...settings.map(({ key }) => settingText(row, key))];
  return h(
    "header",
    {},
    h("p", { class: "verdict" }, mark(look), look.label),
    h("button", { type: "button", id: "close", "aria-label": "Close", onclick: () => dialog.close() }, "✕"),
    h("h2", { id: "panel-title" }, row.name),
    h(
      "ul",
      { class: "tags" },
      tags.map((tag) => h("li", {}, tag)),
    ),
  );
}

/** The row and column that the URL's values name, or null if these results lack that cell. */
export function linkedCell({ cell, torch }) {
  const row = cell && allRows.find((each) => rowKey(each) === cell);
  const column = columns.findIndex(({ name }) => name === torch);
  return row && column in row.cells ? { row, column } : null;
}

/** Close on a click that starts and ends beside the panel, which a drag into or out of the panel does not. */
function closeOnBackdrop(dialog) {
  const isBeside = (event) => event.target === dialog && event.clientX < dialog.getBoundingClientRect().left;
  let pressedBeside, releasedBeside;
  dialog.addEventListener("mousedown", (event) => (pressedBeside = isBeside(event)));
  dialog.addEventListener("mouseup", (event) => (releasedBeside = isBeside(event)));
  dialog.addEventListener("click", () => {
    if (pressedBeside && releasedBeside) dialog.close();
    pressedBeside = false;
  });
}

const DOUBLE_CLICK_MS = 500;

/** The second click of a double click on a cell lands on whatever the first has opened there. */
function ignoreSecondClick(dialog) {
  let opening, isSecond;
  function note(press) {
    // Firefox may count the clicks anew once another element is under the pointer.
    const isNear = opening && Math.hypot(press.clientX - opening.clientX, press.clientY - opening.clientY) < 4;
    isSecond = dialog.open && isNear && (press.detail > 1 || press.timeStamp - opening.timeStamp < DOUBLE_CLICK_MS);
    if (!isSecond) opening = dialog.open ? null : press;
  }
  addEventListener("mousedown", note, { capture: true });
  function ignore(event) {
    if (!isSecond || !event.detail) return; // a key's click has no count
    event.preventDefault();
    event.stopImmediatePropagation();
  }
  for (const type of ["mousedown", "click"]) dialog.addEventListener(type, ignore, { capture: true });
}

export function startPanel(dialog) {
  dialog.addEventListener("close", () => {
    const cell = !dialog.open && linkedCell(state());
    if (!cell) return;
    const wasShared = !history.state?.opensCell;
    closeCell();
    if (wasShared) showInItsView(cell);
  });
  ignoreSecondClick(dialog);
  closeOnBackdrop(dialog);
  watch(["cell", "torch"], (values) => {
    const { row, column } = linkedCell(values) ?? {};
    if (!row) return dialog.close();
    const cell = cellAt(row.cells[column]);
    const parts = PARTS.map((part) => part(cell, row)).filter(Boolean);
    const sections = parts.map(({ title, content }) => h("section", {}, h("h3", {}, title), content));
    const focused = dialog.open && document.activeElement.id;
    fill(dialog, h("div", {}, header(dialog, row, column), sections));
    if (!dialog.open) dialog.showModal();
    // Stepping through the releases keeps the strip under the pointer.
    if (!String(focused).startsWith("release-")) dialog.scrollTop = 0;
    (document.getElementById(focused) ?? document.getElementById("close")).focus();
  });
}
