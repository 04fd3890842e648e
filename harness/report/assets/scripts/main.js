// Puts the page together. To add a view, write its file and list it in VIEWS.

import { h } from "report/dom.js";
import { startLanding } from "report/landing.js";
import { startPanel } from "report/panel.js";
import { rows, sweptRows } from "report/rows.js";
import { startToolbar } from "report/toolbar.js";
import { answerView } from "report/view-answer.js";
import { architecturesView } from "report/view-architectures.js";
import { compareView } from "report/view-compare.js";
import { findingsView } from "report/view-findings.js";
import { matrixView } from "report/view-matrix.js";
import { modesView } from "report/view-modes.js";
import { operatorsView } from "report/view-operators.js";
import { ortReleasesView } from "report/view-ort-releases.js";
import { overviewView } from "report/view-overview.js";
import { ratesView } from "report/view-rates.js";
import { verdictView } from "report/view-verdict.js";

/** Each returns { id, title, note, content }, or null if the results give it nothing to show. */
const CASE_VIEWS = [findingsView, ratesView, compareView, architecturesView, matrixView, ortReleasesView, modesView];
const VIEWS = [
  verdictView,
  overviewView,
  ...(rows.length || !sweptRows.length ? CASE_VIEWS : [compareView]),
  operatorsView,
];

const main = document.getElementById("views");
const views = VIEWS.map((view) => view()).filter(Boolean);
main.append(answerView());
for (const { id, title, note, content } of views) {
  const heading = h("header", {}, h("h2", { id: `${id}-title` }, title), note && h("p", { class: "muted" }, note));
  main.append(h("section", { id, tabindex: "-1", "aria-labelledby": `${id}-title` }, heading, content));
}
startToolbar(views);
startLanding(document.getElementById("gone"));
startPanel(document.getElementById("panel"));
main.removeAttribute("aria-busy");
