// Cases by family against torch releases. Rows are drawn a batch at a time.

import { cellButton } from "report/cell-button.js";
import { columns, fields } from "report/data.js";
import { fill, h } from "report/dom.js";
import { chosenFinding } from "report/finding.js";
import { remark } from "report/ranges.js";
import { rows, settings, settingText } from "report/rows.js";
import { ALL, FILTERS, fits, searched, select } from "report/selection.js";
import { go, redrawOn } from "report/state.js";
import { legend, switches } from "report/switches.js";
import { caseName, markTable, releaseHeading, setTabStop } from "report/table.js";
import { rateText, tally } from "report/view-rates.js";
import { counted, grouped, percent } from "report/words.js";

const BATCH = 100;

const stem = (file) => file.replace(/^.*[\\/]|\.py$/g, "");
const familyName = (file) =>
  fields.file.values.some((other) => other !== file && stem(other) === stem(file)) ? file : stem(file);

/** The rate is that of the whole family under the switches, whichever of its rows are shown. */
function familyRow(file, { chosen, shownColumns }) {
  const isChosen = (row) => settings.every(({ key }) => fits(row, key, chosen[key]));
  const points = tally(rows.filter((row) => row.file === file && row.type === "ONNX" && isChosen(row)));
  const rate = (point) => h("td", { title: point && rateText(point) }, point && percent(point.passes, point.total));
  const name = h("th", { scope: "row", title: file }, familyName(file));
  return h(
    "tr",
    { class: "family" },
    name,
    shownColumns.map((column) => rate(points[column])),
    h("td"),
  );
}

function caseRow(row, isRepeat, varying, { found, approximate, shownColumns }) {
  const said = !approximate && remark(row); // the releases of another error would be taken for those of the visitor's
  const label = caseName(row.name, isRepeat ? "name repeat" : "name");
  const setting =
    varying.length > 0 && h("span", { class: "setting" }, varying.map((key) => settingText(row, key)).join(" · "));
  const isAside = (column) => found && !found[row.cells[column]];
  return h(
    "tr",
    { class: isRepeat ? "case" : "case first" },
    h("th", { scope: "row" }, h("div", {}, label, setting), h("small", {}, said)),
    shownColumns.map((column) =>
      h("td", { class: isAside(column) && "aside" }, cellButton(row, column, { tabindex: "-1" })),
    ),
    h("td", { class: "remark" }, said),
  );
}

const noCase = (text) =>
  searched(text, true)?.found.includes(1)
    ? "The search finds only swept samples, which are under Operators."
    : "No case, operator or error here matches the search.";

function caption({ values, finding, approximate, candidates, shown }) {
  const action = (label, to) => h("button", { type: "button", class: "more", onclick: () => go(to) }, label);
  const parts = [
    `${counted(new Set(shown.map((row) => row.caseKey)).size, "case")} in ${counted(shown.length, "row")}.`,
  ];
  if (values.release)
    parts.push(`Only those${values.mode ? ` whose mode is ${values.mode}` : ""} in torch ${values.release}.`);
  else if (values.q && !candidates.length) parts[0] = noCase(values.q);
  else if (approximate) parts.push("Nothing has that exact text: these are the most similar errors.");
  if ((finding || values.q) && candidates.length > shown.length) {
    const everything = Object.fromEntries(settings.map(({ key }) => [key, ALL]));
    const label = `Show ${grouped(candidates.length - shown.length)} more under other settings`;
    parts.push(action(label, { q: values.q, finding: values.finding, ...everything }));
  }
  if (FILTERS.some((key) => values[key])) parts.push(action("Clear filters", {}));
  return [parts.map((part) => [part, " "]), finding && chosenFinding(finding)];
}

export function matrixView() {
  const last = columns.length > 1 ? "Ranges" : "Outcome";
  const { box, table, body, setHeadings } = markTable("Cases against torch releases", "Case", last);
  const controls = h("div", { class: "switches" });
  const keys = h("div", { class: "legend" });
  const status = h("div", { class: "status", role: "status" });
  const more = h("button", { type: "button", class: "more", onclick: () => extend() });
  let selection, varying, drawn;

  function extend() {
    const { shown } = selection;
    for (const row of shown.slice(drawn, drawn + BATCH)) {
      const previous = shown[drawn - 1];
      if (row.file !== previous?.file) body.append(familyRow(row.file, selection));
      body.append(caseRow(row, row.caseKey === previous?.caseKey, varying, selection));
      drawn += 1;
    }
    more.textContent = `Show more (${counted(shown.length - drawn, "row")} left)`;
    more.hidden = drawn === shown.length;
  }

  redrawOn(FILTERS, (values) => {
    selection = select(values);
    const { shown, chosen } = selection;
    const varies = (key) => shown.some((row) => row[key] !== shown[0][key]);
    // With the switch on several values, a row must name its setting even where every row shown shares it.
    const isUnsaid = ({ key, options }) =>
      !options.includes(chosen[key]) && options.length > 1 && shown[0]?.[key] !== "default";
    varying = settings.filter((setting) => varies(setting.key) || isUnsaid(setting)).map(({ key }) => key);
    fill(controls, switches(selection));
    fill(keys, legend(selection));
    fill(status, caption(selection));
    setHeadings(selection.shownColumns.map(releaseHeading));
    fill(body);
    drawn = 0;
    extend();
    box.hidden = !shown.length;
    setTabStop(table);
  });

  return {
    id: "matrix",
    title: "Matrix",
    note: "Select a cell for its cause and what works instead.",
    content: [controls, keys, status, box, more],
  };
}
