// The swept operators of one release against exporters and runtimes, with a mark for each sample.

import { cellButton } from "report/cell-button.js";
import { lanes, operators, samples, sweptColumns, verdictOf, VERDICTS } from "report/coverage.js";
import { columns, counts, failed, read } from "report/data.js";
import { fill, h } from "report/dom.js";
import { chosenFinding } from "report/finding.js";
import { ALL, narrowed } from "report/selection.js";
import { go, watch } from "report/state.js";
import { control } from "report/switches.js";
import { markTable, setTabStop } from "report/table.js";
import { counted, grouped } from "report/words.js";

const BATCH = 100;
const MOST_MARKS = 6;
const FILTERS = ["q", "finding", "swept", "lane", "verdict"];
const LANES = [...lanes.keys()];

/** Lower is worse. */
const rank = (number) =>
  [read.status(number) === "mismatch", failed(number), !read.works(number), true].indexOf(true) + 4 * !counts(number);

function marks(rows, column, found) {
  const button = (row) => {
    const element = cellButton(row, column, { tabindex: "-1" });
    element.classList.toggle("aside", Boolean(found) && !found[row.cells[column]]);
    return element;
  };
  if (rows.length <= MOST_MARKS) return h("td", {}, rows.map(button));
  const order = (row) => rank(row.cells[column]) + (found && !found[row.cells[column]] ? 8 : 0);
  const worst = rows.toSorted((a, b) => order(a) - order(b));
  function onclick() {
    fill(cell, worst.map(button)).children[MOST_MARKS - 1].focus();
  }
  const rest = grouped(rows.length - MOST_MARKS + 1);
  const attributes = { type: "button", class: "more", tabindex: "-1", "aria-label": `${rest} more samples`, onclick };
  const cell = h("td", {}, worst.slice(0, MOST_MARKS - 1).map(button), h("button", attributes, `+${rest}`));
  return cell;
}

function operatorRow(operator, { column, chosenLanes, found }) {
  const numbers = chosenLanes.flatMap((lane) => samples(operator, lane, column).map((row) => row.cells[column]));
  const [worst] = numbers.filter((number) => !found || found[number]).sort((a, b) => rank(a) - rank(b));
  const said = read.known(worst)?.reason ?? read.detail(worst);
  const { name, dtype } = operator;
  const label = h("span", { class: "name", title: name }, name, dtype && h("span", { class: "muted" }, ` ${dtype}`));
  return h(
    "tr",
    { class: "first" },
    h("th", { scope: "row" }, label),
    LANES.map((lane) => marks(samples(operator, lane, column), column, found)),
    h("td", { class: "remark" }, said),
  );
}

function select(values) {
  const { finding, found, approximate } = narrowed(values, true);
  const isFound = (operator, lane, column) =>
    samples(operator, lane, column).some((row) => !found || found[row.cells[column]]);
  const hasAny = (column) => operators.some((operator) => LANES.some((lane) => isFound(operator, lane, column)));
  const column =
    sweptColumns.find((each) => columns[each].name === values.swept) ??
    sweptColumns.findLast(hasAny) ??
    sweptColumns.at(-1);
  const lane = lanes.has(values.lane) ? values.lane : ALL;
  const verdict = Object.hasOwn(VERDICTS, values.verdict) ? values.verdict : ALL;
  const chosenLanes = lane === ALL ? LANES : [lane];
  const fits = (operator, each) =>
    isFound(operator, each, column) && (verdict === ALL || verdictOf(operator, each, column) === verdict);
  const shown = operators.filter((operator) => chosenLanes.some((each) => fits(operator, each)));
  return { values, finding, found, approximate, column, lane, chosenLanes, verdict, shown };
}

function caption({ values, finding, approximate, column, shown }) {
  const isFiltered = finding || FILTERS.some((key) => key !== "finding" && values[key]);
  return [
    `${counted(shown.length, "operator")} in torch ${columns[column].name}. `,
    finding && chosenFinding(finding),
    approximate && shown.length > 0 && "Nothing has that exact text: these are the most similar errors. ",
    isFiltered && h("button", { type: "button", class: "more", onclick: () => go({}) }, "Clear filters"),
  ];
}

export function operatorList() {
  const headings = LANES.map((lane) => h("th", { scope: "col" }, lane));
  const { box, table, body, setHeadings } = markTable(
    "Operators against exporters and runtimes",
    "Operator",
    "Outcome",
  );
  setHeadings(headings);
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

  watch(FILTERS, (values) => {
    const focused = document.activeElement.id;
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
    if (focused) document.getElementById(focused)?.focus({ preventScroll: true });
  });

  return h("div", { id: "operator-list", tabindex: "-1" }, controls, status, box, more);
}
