// What `check`, `audit` or `compare` concluded of each of the user's models, and what that rests on.

import { faults } from "report/answer.js";
import { cellAt, cellsWhere, read, verdicts } from "report/data.js";
import { copyable, h } from "report/dom.js";
import { LOOKS, mark } from "report/looks.js";
import { dataSet } from "report/panel-data.js";
import { assumption } from "report/panel-probes.js";
import { faultList } from "report/view-answer.js";

const MARKS = {
  passed: LOOKS.pass,
  assumed: { glyph: "✓", tone: "doubt" },
  failed: LOOKS.export_error,
  none: LOOKS.inconclusive,
};

const distinct = (items) => [...new Map(items.map((item) => [JSON.stringify(item), item])).values()];
const part = (title, content) => h("div", { class: "part" }, h("h4", {}, title), content);
const paragraphs = (texts) => texts.map((text) => h("p", {}, text));

function coverage(passes) {
  const linesOf = (number) => [...read.data_lines(number), ...read.coverage(number)];
  const covered = distinct(passes.map(linesOf)).map((lines) =>
    h("div", {}, paragraphs(lines.length ? lines : ["the examples alone: no probes ran"])),
  );
  return passes.length > 0 && part("The passes cover", covered);
}

function model({ case: key, conclusions, call }, numbers) {
  const passes = numbers.filter((number) => read.status(number) === "pass");
  const assumptions = distinct(passes.flatMap(read.assumptions));
  const unjudged = numbers.filter((number) => ["inconclusive", "harness_error"].includes(read.status(number)));
  const failures = faultList(faults(numbers));
  const withData = numbers.filter(read.data);
  const shown = withData.find((number) => !passes.includes(number)) ?? withData[0];
  const data = withData.length > 0 && dataSet(cellAt(shown));
  return h(
    "article",
    { class: "card model" },
    h("h3", {}, h("code", {}, key)),
    conclusions.map(({ outcome, text }) =>
      h("p", { class: "line", "data-conclusion": outcome }, mark(MARKS[outcome]), text),
    ),
    failures && part("What failed", failures),
    unjudged.length > 0 && part("What could not be judged", paragraphs(distinct(unjudged.map(read.detail)))),
    coverage(passes),
    data && part(data.title, data.content),
    assumptions.length > 0 && part("The passes assume", assumptions.map(assumption)),
    call && part("The export that passed", copyable(call)),
  );
}

export function verdictView() {
  if (!verdicts.length) return null;
  const byCase = Map.groupBy(
    cellsWhere((number) => !read.swept(number)),
    read.case_key,
  );
  return { id: "verdict", title: "Verdict", content: verdicts.map((each) => model(each, byCase.get(each.case))) };
}
