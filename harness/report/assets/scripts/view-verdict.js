// What `check`, `audit`, `compare` or `export` concluded of each of the user's models, and what that rests on.

import { buttonOf } from "report/cell-button.js";
import { cellAt, cellsWhere, failed, read, verdict } from "report/data.js";
import { copyable, h, sentence } from "report/dom.js";
import { fix, partyTag } from "report/finding.js";
import { LOOKS, mark } from "report/looks.js";
import { dataSet } from "report/panel-data.js";
import { assumption } from "report/panel-probes.js";

const MARKS = {
  ERROR: LOOKS.harness_error,
  FAIL: LOOKS.export_error,
  UNJUDGED: LOOKS.inconclusive,
  accepted: { glyph: "✕", tone: "doubt" },
  pass: LOOKS.pass,
  skipped: LOOKS.not_applicable,
};
const ASSUMED = { glyph: "✓", tone: "doubt" };

const withoutRepeats = (items) => [...new Map(items.map((item) => [JSON.stringify(item), item])).values()];
const part = (title, content) => h("div", { class: "part" }, h("h4", {}, title), content);
const paragraphs = (texts) => texts.map((text) => h("p", {}, text));

const markOf = (standing, assumes) => mark(standing === "pass" && assumes ? ASSUMED : MARKS[standing]);

function heading({ lead, accepted, surprise }) {
  if (accepted) return "Accepted, which is no pass";
  if (surprise) return "Not as its entry says";
  return ["inconclusive", "harness_error"].includes(read.status(lead)) ? "What could not be judged" : "What failed";
}

function objection({ name, lead, detail, accepted, surprise, unjudged }) {
  const labelled = (label, text) => text && h("p", {}, h("b", {}, label), sentence(text));
  const party = partyTag(read.blame(lead)?.party);
  return h(
    "li",
    { class: "objection" },
    buttonOf(lead),
    h(
      "div",
      {},
      h("p", {}, name),
      detail && !surprise.includes(detail) && h("p", { class: "why" }, detail),
      surprise && h("p", {}, surprise),
      labelled("Accepted: ", accepted),
      labelled("Not judged in full: ", unjudged),
      failed(lead) && fix(lead),
      party && h("p", { class: "meta" }, party),
    ),
  );
}

function coverage(passes) {
  const linesOf = (number) => [...read.data_lines(number), ...read.coverage(number)];
  const covered = withoutRepeats(passes.map(linesOf)).map((lines) =>
    h("div", {}, paragraphs(lines.length ? lines : ["the examples alone: no probes ran"])),
  );
  return passes.length > 0 && part("The passes cover", covered);
}

function model({ case: key, standing, assumes, line, conclusions, objections, call }, numbers) {
  const passes = numbers.filter((number) => read.status(number) === "pass");
  const assumptions = withoutRepeats(passes.flatMap(read.assumptions));
  const withData = numbers.filter(read.data);
  const shown = withData.find((number) => !passes.includes(number)) ?? withData[0];
  const data = withData.length > 0 && dataSet(cellAt(shown));
  return h(
    "article",
    { class: "card model", "data-standing": standing },
    h("h3", {}, markOf(standing, assumes), `${standing} `, h("code", {}, key)),
    h("p", {}, sentence(line)),
    conclusions.map(({ outcome, text }) => h("p", { class: "muted", "data-conclusion": outcome }, text)),
    [...Map.groupBy(objections, heading)].map(([title, some]) => part(title, h("ul", {}, some.map(objection)))),
    coverage(passes),
    data && part(data.title, data.content),
    assumptions.length > 0 && part("The passes assume", assumptions.map(assumption)),
    call && part("The export that passed", copyable(call)),
  );
}

export function verdictView() {
  if (!verdict) return null;
  const { standing, line, note, stale, models } = verdict;
  const byCase = Map.groupBy(
    cellsWhere((number) => !read.swept(number)),
    read.case_key,
  );
  const assumes = models.some((each) => each.assumes);
  const content = [
    h("p", { class: "result", "data-standing": standing }, markOf(standing, assumes), line),
    stale.map((text) => h("p", { class: "stale" }, mark(LOOKS.broken_mode), `Warning: ${text}.`)),
    models.map((each) => model(each, byCase.get(each.case))),
  ];
  return { id: "verdict", title: "Verdict", note: note && sentence(note), content };
}
