// The sweep: how many operators work in each release, exporter and runtime, then its findings and its operators.

import { lanes, operators, sweptColumns, verdictOf, VERDICTS } from "report/coverage.js";
import { columns } from "report/data.js";
import { h } from "report/dom.js";
import { lacksExporter, mark } from "report/looks.js";
import { operatorList } from "report/operator-list.js";
import { linkTo } from "report/state.js";
import { findingCards } from "report/view-findings.js";
import { grouped, percent } from "report/words.js";

function coverageRow(column, lane) {
  const verdicts = operators.map((operator) => verdictOf(operator, lane, column)).filter(Boolean);
  const tally = Object.keys(VERDICTS).map((key) => [key, verdicts.filter((each) => each === key).length]);
  const { pass, none } = Object.fromEntries(tally);
  const judged = verdicts.length - none;
  if (!verdicts.length || (!judged && lacksExporter(column, lane.split(" · ")[0]))) return null;
  const { name } = columns[column];
  const segment = ([key, number]) => {
    const label = `${VERDICTS[key].label}: ${grouped(number)}`;
    const target = linkTo({ swept: name, lane, verdict: key }, "operator-list");
    const attributes = { class: VERDICTS[key].tone, style: `flex-grow:${number}`, title: label, "aria-label": label };
    return (
      number > 0 &&
      h("a", { ...attributes, ...target, "data-verdict": key }, `${VERDICTS[key].glyph} ${grouped(number)}`)
    );
  };
  return h(
    "li",
    {},
    h("span", {}, h("b", {}, name), ` ${lane}`),
    h("span", { class: "shares" }, tally.map(segment)),
    h("span", {}, judged > 0 && [h("b", {}, percent(pass, judged)), ` ${grouped(pass)} of ${grouped(judged)}`]),
  );
}

function coverage() {
  const plain = [...lanes.keys()].filter((lane) => lanes.get(lane) === "ONNX");
  const items = sweptColumns.toReversed().flatMap((column) => plain.map((lane) => coverageRow(column, lane)));
  const keys = Object.values(VERDICTS).map((look) => h("span", {}, mark(look), look.label));
  return items.some(Boolean) && [h("div", { class: "legend" }, keys), h("ul", { class: "card coverage" }, items)];
}

export function operatorsView() {
  if (!operators.length) return null;
  return {
    id: "operators",
    title: "Operators",
    note: "Samples from PyTorch’s own OpInfo database. An operator counts as covered if all that were judged pass.",
    content: [coverage(), findingCards(true), operatorList()],
  };
}
