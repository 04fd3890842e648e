// What `check` or `audit` concluded of each of the user's models, and what that rests on.

import { faults } from "report/answer.js";
import { cellsWhere, counts, read, verdicts } from "report/data.js";
import { copyable, h } from "report/dom.js";
import { LOOKS, mark } from "report/looks.js";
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
  const covered = distinct(passes.map(read.coverage)).map((lines) =>
    h("div", {}, paragraphs(lines.length ? lines : ["the examples alone: no probes ran"])),
  );
  return passes.length > 0 && part("The passes cover", covered);
}

function model({ case: key, conclusions, call }, numbers) {
  const passes = numbers.filter((number) => read.status(number) === "pass");
  const assumptions = distinct(passes.flatMap(read.assumptions));
  const unjudged = numbers.filter((number) => ["inconclusive", "harness_error"].includes(read.status(number)));
  const failures = faultList(faults(numbers), numbers.filter(counts));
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
