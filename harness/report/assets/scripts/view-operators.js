// The sweep: how many operators work in each release, exporter and runtime, then its findings and its operators.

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
import { columns } from "report/data.js";
import { fill, h } from "report/dom.js";
import { lacksExporter, legendOf } from "report/looks.js";
import { operatorList } from "report/operator-list.js";
import { ALL } from "report/selection.js";
import { linkTo, redrawOn } from "report/state.js";
import { control } from "report/switches.js";
import { findingCards } from "report/view-findings.js";
import { grouped, percent } from "report/words.js";

/** Lanes may have been swept in different dtypes, and their shares then differ for that reason too. */
function sweptIn(column, lane) {
  const own = new Set(operators.flatMap((operator) => samples(operator, lane, column).map(dtypeOf)));
  return h("small", { class: "muted" }, dtypes.filter((dtype) => own.has(dtype)).join(", "));
}

function coverageRow(column, lane, dtype) {
  const verdicts = operators.map((operator) => verdictOf(operator, lane, column, dtype)).filter(Boolean);
  const tally = Object.keys(VERDICTS).map((key) => [key, verdicts.filter((each) => each === key).length]);
  const { pass, none } = Object.fromEntries(tally);
  const judged = verdicts.length - none;
  if (!verdicts.length || (!judged && lacksExporter(column, lane.split(" · ")[0]))) return null;
  const { name } = columns[column];
  const segment = ([key, number]) => {
    const label = `${VERDICTS[key].label}: ${grouped(number)}`;
    const target = linkTo({ swept: name, lane, verdict: key, dtype }, "operator-list");
    const attributes = { class: VERDICTS[key].tone, style: `flex-grow:${number}`, title: label, "aria-label": label };
    return (
      number > 0 &&
      h("a", { ...attributes, ...target, "data-verdict": key }, `${VERDICTS[key].glyph} ${grouped(number)}`)
    );
  };
  return h(
    "li",
    {},
    h("span", {}, h("b", {}, name), ` ${lane}`, !dtype && dtypes.length > 1 && sweptIn(column, lane)),
    h("span", { class: "shares" }, tally.map(segment)),
    h("span", {}, judged > 0 && [h("b", {}, percent(pass, judged)), ` ${grouped(pass)} of ${grouped(judged)}`]),
  );
}

function coverage() {
  const plain = [...lanes.keys()].filter((lane) => lanes.get(lane) === "ONNX");
  const content = h("div", { class: "shares-by-lane" });
  redrawOn(["dtype"], (values) => {
    const dtype = chosenDtype(values);
    const items = sweptColumns.toReversed().flatMap((column) => plain.map((lane) => coverageRow(column, lane, dtype)));
    fill(
      content,
      dtypes.length > 1 && h("div", { class: "switches" }, control("dtype", "Dtype", [ALL, ...dtypes], dtype ?? ALL)),
      items.some(Boolean) && [legendOf(Object.values(VERDICTS)), h("ul", { class: "card coverage" }, items)],
    );
  });
  return content;
}

export function operatorsView() {
  if (!operators.length) return null;
  return {
    id: "operators",
    title: "Operators",
    note: "Samples from PyTorch’s own OpInfo database. An operator counts once, and is covered if all that were judged pass.",
    content: [coverage(), findingCards(true), operatorList()],
  };
}
