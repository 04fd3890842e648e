// Puts the page together. To add a view, write its file and list it in VIEWS.

import { findings } from "report/data.js";
import { h } from "report/dom.js";
import { startPanel } from "report/panel.js";
import { rows, sweptRows } from "report/rows.js";
import { revealCells, state } from "report/state.js";
import { startToolbar } from "report/toolbar.js";
import { findingsView } from "report/view-findings.js";
import { matrixView } from "report/view-matrix.js";
import { modesView } from "report/view-modes.js";
import { operatorsView } from "report/view-operators.js";
import { ratesView } from "report/view-rates.js";

/** Each returns { id, title, note, content }, or null if the results give it nothing to show. */
const CASE_VIEWS = [findingsView, ratesView, matrixView, modesView];
const VIEWS = [...(rows.length || !sweptRows.length ? CASE_VIEWS : []), operatorsView];

const main = document.getElementById("views");
const views = VIEWS.map((view) => view()).filter(Boolean);
for (const { id, title, note, content } of views) {
  const heading = h("header", {}, h("h2", { id: `${id}-title` }, title), note && h("p", { class: "muted" }, note));
  main.append(h("section", { id, tabindex: "-1", "aria-labelledby": `${id}-title` }, heading, content));
}
startToolbar(views);
const { finding, cell } = state();
const isSwept = cell ? cell.startsWith(`${sweptRows[0]?.file}:`) : findings.find(({ id }) => id === finding)?.swept;
if (finding || cell) revealCells(isSwept);
startPanel(document.getElementById("panel"));
main.removeAttribute("aria-busy");
