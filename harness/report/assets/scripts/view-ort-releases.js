// The cases of one torch against the releases of ONNX Runtime.

import { cellButton } from "report/cell-button.js";
import { columns, counts, isWrong, newestFirst, read } from "report/data.js";
import { fill, h } from "report/dom.js";
import { byExporterIn } from "report/lanes.js";
import { legendOf, LOOKS, outcome } from "report/looks.js";
import { commandFor } from "report/panel-release.js";
import { isOrtRelease, optionsOf, rows } from "report/rows.js";
import { narrowed } from "report/selection.js";
import { redrawOn } from "report/state.js";
import { control } from "report/switches.js";
import { caseName, markTable, setTabStop } from "report/table.js";
import { byName, counted, listed, percent } from "report/words.js";

const SHOWN_FIRST = 12;
const RUNTIMES = optionsOf("runtime").filter(isOrtRelease).sort(byName).reverse();
const minor = (runtime) => runtime.replace(/^ort@(\d+\.\d+).*/, "$1");

/** `line` has a case's row for each runtime, the newest first. */
function oldest(line, column) {
  const tried = line.filter(Boolean).reverse();
  const start = tried.findIndex((row) => read.works(row.cells[column]));
  if (start < 0) return "passes in none";
  const gaps = tried
    .slice(start)
    .filter((row) => !read.works(row.cells[column]))
    .map((row) => minor(row.runtime));
  return `passes from ${minor(tried[start].runtime)}${gaps.length ? `, but not in ${listed(gaps)}` : ""}`;
}

function caseRow(line, column) {
  const { name, opset } = line.find(Boolean);
  const setting = opset !== "default" && h("span", { class: "setting" }, `opset ${opset}`);
  const said = oldest(line, column);
  return h(
    "tr",
    { class: "first" },
    h("th", { scope: "row" }, h("div", {}, caseName(name), setting), h("small", {}, said)),
    line.map((row) => h("td", {}, row && cellButton(row, column, { tabindex: "-1" }))),
    h("td", { class: "remark" }, said),
  );
}

function rateRow(own, column) {
  function rate(runtime) {
    const numbers = own.filter((row) => row.runtime === runtime).map((row) => row.cells[column]);
    return h("td", {}, numbers.length > 0 && percent(numbers.filter(read.works).length, numbers.length));
  }
  return h("tr", { class: "family" }, h("th", { scope: "row" }, "All cases"), RUNTIMES.map(rate), h("td"));
}

/** A release that refuses the file gives no answer, so it is neither of the two. */
function isRightAndWrong(its, column) {
  const numbers = its.map((row) => row.cells[column]);
  return numbers.some(read.works) && numbers.some(isWrong);
}

/** The command for a model of the visitor's own, in the release that they choose. */
function ownModel(chosen) {
  const runtime = RUNTIMES.includes(chosen) ? chosen : RUNTIMES.at(-1);
  return [control("deployed", "Your release", RUNTIMES, runtime, minor), h("div", {}, commandFor(runtime))];
}

export function ortReleasesView() {
  const all = rows.filter((row) => isOrtRelease(row.runtime) && row.type === "ONNX");
  const column = newestFirst.find((at) => all.some((row) => at in row.cells));
  if (column === undefined) return null;
  const judged = all.filter((row) => column in row.cells && counts(row.cells[column]));
  const exporters = [...new Set(judged.map((row) => row.exporter))].sort(byExporterIn(column));
  const { box, table, body, setHeadings } = markTable(
    "Cases against releases of ONNX Runtime",
    "Case",
    "Oldest release",
  );
  setHeadings(RUNTIMES.map((runtime) => h("th", { scope: "col", class: "release", title: runtime }, minor(runtime))));
  const controls = h("div", { class: "switches" });
  const [legend, command] = [h("div"), h("div", { class: "for-release own-model" })];
  const more = h("button", { type: "button", class: "more", onclick: () => draw(Infinity) });
  let own, lines;

  function draw(most) {
    fill(
      body,
      rateRow(own, column),
      lines.slice(0, most).map((line) => caseRow(line, column)),
    );
    more.textContent = `Show all ${counted(lines.length, "row")}`;
    more.hidden = lines.length <= most;
    setTabStop(table);
  }

  redrawOn(["ort", "q", "deployed"], (values) => {
    const { found } = narrowed({ q: values.q }, false);
    const exporter = exporters.includes(values.ort) ? values.ort : exporters[0];
    own = judged.filter((row) => row.exporter === exporter);
    lines = [...Map.groupBy(own, (row) => `${row.caseKey}|${row.opset}`).values()]
      .filter((its) => !found || its.some((row) => found[row.cells[column]]))
      .sort((a, b) => isRightAndWrong(b, column) - isRightAndWrong(a, column))
      .map((its) => RUNTIMES.map((runtime) => its.find((row) => row.runtime === runtime)));
    fill(controls, control("ort", "Exporter", exporters, exporter));
    const drawn = new Set(lines.flat().map((row) => row && outcome(row, column)));
    fill(legend, legendOf(Object.keys(LOOKS).flatMap((key) => (drawn.has(key) ? [LOOKS[key]] : []))));
    fill(command, ownModel(values.deployed));
    draw(SHOWN_FIRST);
  });
  const note = `Files from torch ${columns[column].name}. Cases that pass in one release and are wrong in another come first.`;
  return { id: "ort-releases", title: "ORT releases", note, content: [controls, legend, box, more, command] };
}
