// The swept operators of one release against exporters and runtimes, with a mark for each sample.

import { cellButton } from "report/cell-button.js";
import {
  chosenDtype,
  dtypeOf,
  dtypes,
  lanes,
  operators,
  samples,
  sweptColumns,
  verdictOf,
  VERDICTS,
} from "report/coverage.js";
import { columns, counts, failed, isWrong, read } from "report/data.js";
import { fill, h } from "report/dom.js";
import { chosenFinding, reasonOf } from "report/finding.js";
import { ALL, narrowed } from "report/selection.js";
import { go, redrawOn } from "report/state.js";
import { control } from "report/switches.js";
import { laneCell, laneTable, setTabStop } from "report/table.js";
import { counted, grouped } from "report/words.js";

const BATCH = 100;
const MOST_MARKS = 6;
const MOST_REASONS = 2;
const FILTERS = ["q", "finding", "swept", "lane", "verdict", "dtype"];
const LANES = [...lanes.keys()];

/** Lower is worse. */
const rank = (number) =>
  [isWrong(number), failed(number), !read.works(number), true].indexOf(true) + 4 * !counts(number);

function marks(lane, rows, column, found) {
  const button = (row) => {
    const element = cellButton(row, column, { tabindex: "-1" });
    element.classList.toggle("aside", Boolean(found) && !found[row.cells[column]]);
    return element;
  };
  if (rows.length <= MOST_MARKS) return laneCell(lane, rows.map(button));
  const order = (row) => rank(row.cells[column]) + (found && !found[row.cells[column]] ? 8 : 0);
  const worst = rows.toSorted((a, b) => order(a) - order(b));
  function onclick() {
    fill(cell, worst.map(button)).children[MOST_MARKS - 1].focus();
  }
  const rest = grouped(rows.length - MOST_MARKS + 1);
  const attributes = { type: "button", class: "more", tabindex: "-1", "aria-label": `${rest} more samples`, onclick };
  const cell = laneCell(lane, worst.slice(0, MOST_MARKS - 1).map(button), h("button", attributes, `+${rest}`));
  return cell;
}

/** Such as "dynamo · ort, tvm; torchscript · ort". */
function laneNames(some) {
  const byExporter = Map.groupBy(some, (lane) => lane.split(" · ")[0]);
  const rest = (lane) => lane.split(" · ").slice(1).join(" · ");
  return [...byExporter].map(([exporter, its]) => `${exporter} · ${its.map(rest).join(", ")}`).join("; ");
}

const reasonText = (number) => read.known(number)?.reason ?? read.detail(number);

/** The reason of each lane's worst sample, the worst first. Lanes that have the same one share a line. */
function reasons(operator, { column, dtype, chosenLanes, found }) {
  const all = chosenLanes.flatMap((lane) => {
    const rows = samples(operator, lane, column, dtype).filter(({ cells }) => !found || found[cells[column]]);
    if (!rows.length) return [];
    const [number] = rows.map(({ cells }) => cells[column]).sort((a, b) => rank(a) - rank(b));
    const text = reasonText(number);
    const its = new Set(rows.filter(({ cells }) => reasonText(cells[column]) === text).map(dtypeOf));
    return [{ lane, number, text, of: !dtype && dtypes.length > 1 ? ` (${[...its].join(", ")})` : "" }];
  });
  // That a lane has no sample is only worth saying where no lane has one.
  const hasResult = all.some(({ number }) => counts(number));
  const worst = all
    .filter(({ number, text }) => text && !(hasResult && read.status(number) === "not_applicable"))
    .sort((a, b) => rank(a.number) - rank(b.number));
  return [...Map.groupBy(worst, ({ text, of }) => text + of).values()].map((same) => {
    const [{ number, text, of }] = same;
    const label = h("b", {}, `${laneNames(same.map(({ lane }) => lane))}${of}: `);
    return h("div", { title: text }, label, reasonOf(number));
  });
}

function remark(lines) {
  if (lines.length <= MOST_REASONS) return h("td", { class: "remark" }, lines);
  function onclick() {
    cell.parentNode.querySelector("td > button").focus({ preventScroll: true });
    fill(cell, lines);
  }
  const rest = counted(lines.length - MOST_REASONS, "more reason");
  const more = h("button", { type: "button", class: "more", tabindex: "-1", onclick }, rest);
  const cell = h("td", { class: "remark" }, lines.slice(0, MOST_REASONS), more);
  return cell;
}

function operatorRow(operator, selection) {
  const { column, dtype, found } = selection;
  return h(
    "tr",
    { class: "first" },
    h("th", { scope: "row" }, h("span", { class: "name", title: operator.name }, operator.name)),
    LANES.map((lane) => marks(lane, samples(operator, lane, column, dtype), column, found)),
    remark(reasons(operator, selection)),
  );
}

function select(values) {
  const { finding, found, approximate } = narrowed(values, true);
  const dtype = chosenDtype(values);
  const isFound = (operator, lane, column) =>
    samples(operator, lane, column, dtype).some((row) => !found || found[row.cells[column]]);
  const hasAny = (column) => operators.some((operator) => LANES.some((lane) => isFound(operator, lane, column)));
  const column =
    sweptColumns.find((each) => columns[each].name === values.swept) ??
    sweptColumns.findLast(hasAny) ??
    sweptColumns.at(-1);
  const lane = lanes.has(values.lane) ? values.lane : ALL;
  const verdict = Object.hasOwn(VERDICTS, values.verdict) ? values.verdict : ALL;
  const chosenLanes = lane === ALL ? LANES : [lane];
  const fits = (operator, each) =>
    isFound(operator, each, column) && (verdict === ALL || verdictOf(operator, each, column, dtype) === verdict);
  const shown = operators.filter((operator) => chosenLanes.some((each) => fits(operator, each)));
  return { values, finding, found, approximate, column, dtype, lane, chosenLanes, verdict, shown };
}

function caption({ values, finding, approximate, column, dtype, shown }) {
  const isFiltered = finding || FILTERS.some((key) => key !== "finding" && values[key]);
  return [
    `${counted(shown.length, "operator")} in torch ${columns[column].name}${dtype ? `, on ${dtype}` : ""}. `,
    finding && chosenFinding(finding),
    approximate && shown.length > 0 && "Nothing has that exact text: these are the most similar errors. ",
    isFiltered && h("button", { type: "button", class: "more", onclick: () => go({}) }, "Clear filters"),
  ];
}

export function operatorList() {
  const { box, table, body } = laneTable("Operators against exporters and runtimes", "Operator", LANES);
  const controls = h("div", { class: "switches" });
  const status = h("div", { class: "status", role: "status" });
  const more = h("button", { type: "button", class: "more", onclick: () => extend() });
  let selection;

  function extend() {
    const { shown } = selection;
    const drawn = body.children.length;
    body.append(...shown.slice(drawn, drawn + BATCH).map((operator) => operatorRow(operator, selection)));
    more.textContent = `Show more (${counted(shown.length - body.children.length, "operator")} left)`;
    more.hidden = body.children.length === shown.length;
  }

  redrawOn(FILTERS, (values) => {
    selection = select(values);
    const releases = sweptColumns.map((column) => columns[column].name);
    fill(
      controls,
      control("swept", "Release", releases, columns[selection.column].name),
      control("lane", "Exporter and runtime", [...LANES, ALL], selection.lane),
      control(
        "verdict",
        "Operators",
        [...Object.keys(VERDICTS), ALL],
        selection.verdict,
        (key) => VERDICTS[key]?.label,
      ),
    );
    fill(status, caption(selection));
    fill(body);
    extend();
    box.hidden = !selection.shown.length;
    setTabStop(table);
  });

  return h("div", { id: "operator-list", tabindex: "-1" }, controls, status, box, more);
}
