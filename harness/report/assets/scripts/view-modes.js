// The mode audit: in each release, did each export type do what it promises?

import { columns, counts, newestFirst, read } from "report/data.js";
import { h } from "report/dom.js";
import { byExporter } from "report/lanes.js";
import { lacksExporter, legendOf, LOOKS, MODES } from "report/looks.js";
import { optionsOf, rows } from "report/rows.js";
import { linkTo } from "report/state.js";
import { markTable, releaseHeading, setTabStop } from "report/table.js";
import { counted } from "report/words.js";

const PROMISES = {
  ONNX: "Only standard operators",
  ONNX_ATEN: "Operators stay ATen nodes",
  ONNX_ATEN_FALLBACK: "ATen nodes only where ONNX has no operator",
  ONNX_FALLTHROUGH: "Missing operators are passed through",
};
const UNJUDGED = { glyph: "○", tone: "blank", label: "nothing to judge" };

/** For each column that was run, how many cases have each mode. A case is honoured only if it is at every opset. */
function audit(some) {
  const byColumn = [];
  for (const row of some) {
    row.cells.forEach((number, column) => {
      if (!counts(number)) return;
      const cases = (byColumn[column] ??= {});
      if (read.mode(number)) (cases[read.mode(number)] ??= new Set()).add(row.caseKey);
    });
  }
  return byColumn.map(({ honoured = [], ...broken }) => {
    const always = [...honoured].filter((key) => Object.values(broken).every((keys) => !keys.has(key)));
    const tally = [["honoured", always.length], ...Object.entries(broken).map(([mode, keys]) => [mode, keys.size])];
    return tally.filter(([, number]) => number);
  });
}

function verdict(exporter, type, tally, column) {
  const name = `${exporter}, ${type}, torch ${columns[column].name}`;
  if (!tally?.length) {
    const look = tally ? UNJUDGED : LOOKS[lacksExporter(column, exporter) ? "not_applicable" : "not_run"];
    const label = `${name}: ${look.label}`;
    return h("span", { class: "mark blank", role: "img", title: label, "aria-label": label }, look.glyph);
  }
  const total = tally.reduce((sum, [, number]) => sum + number, 0);
  const [mode, number] = tally.filter(([each]) => each !== "honoured").sort((a, b) => b[1] - a[1])[0] ?? tally[0];
  const label = `${name}: ${tally.map(([each, n]) => `${MODES[each].label} in ${counted(n, "case")}`).join(", ")}`;
  const tone = 2 * number > total ? MODES[mode].tone : "partly";
  const target = linkTo({ exporter, type, mode, release: columns[column].name }, "matrix");
  const attributes = { class: `mark ${tone}`, "data-mode": mode, title: label, "aria-label": label, tabindex: "-1" };
  return h("a", { ...attributes, ...target }, MODES[mode].glyph, mode !== "honoured" && h("small", {}, number));
}

export function modesView() {
  if (!rows.some((row) => row.type !== "ONNX" || row.cells.some((number) => read.mode(number) === "leaked")))
    return null;
  const { box, table, body, setHeadings } = markTable("Export types against torch releases", "Export type", "Promise");
  const typed = rows.filter((row) => row.type !== "ONNX" || row.cells.some((number) => read.mode(number) === "leaked"));
  const shown = newestFirst.filter((column) => !columns[column].variant || typed.some((row) => column in row.cells));
  setHeadings(shown.map(releaseHeading));
  for (const exporter of [...new Set(typed.map((row) => row.exporter))].sort(byExporter)) {
    body.append(
      h("tr", { class: "family" }, h("th", { scope: "row" }, exporter), h("td", { colspan: shown.length + 1 })),
    );
    for (const type of optionsOf("type")) {
      const some = rows.filter((row) => row.exporter === exporter && row.type === type);
      const tallies = audit(some);
      const cells = shown.map((column) => h("td", {}, verdict(exporter, type, tallies[column], column)));
      const name = h("th", { scope: "row" }, h("span", { class: "name" }, type));
      if (some.length)
        body.append(h("tr", { class: "first" }, name, cells, h("td", { class: "remark" }, PROMISES[type])));
    }
  }
  setTabStop(table);
  const looks = [...Object.values(MODES), UNJUDGED, LOOKS.not_applicable, LOOKS.not_run];
  const note = "Did the export type do what it promises? A number counts the cases where it did not.";
  return { id: "modes", title: "Export types", note, content: [legendOf(looks), box] };
}
