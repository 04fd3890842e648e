// The findings that findings.py computed, narrowed by the search.

import { count, counts, fields, findings, read, sections } from "report/data.js";
import { fill, h, sentence } from "report/dom.js";
import { explanation } from "report/finding.js";
import { LOOKS, mark } from "report/looks.js";
import { searched } from "report/selection.js";
import { linkTo, watch } from "report/state.js";
import { grouped } from "report/words.js";

const SHOWN_FIRST = 3;
const SHOWN_NEXT = 30;
const MARKS = {
  silent: LOOKS.mismatch,
  regressions: { glyph: "↘", tone: "bad" },
  modes: LOOKS.broken_mode,
  failures: LOOKS.export_error,
};

function matching(found) {
  const { values, index } = fields.findings;
  const memberships = new Set();
  for (let number = 0; number < count; number++) if (found[number]) memberships.add(index[number]);
  const positions = new Set([...memberships].flatMap((each) => values[each]));
  return findings.filter((_, position) => positions.has(position));
}

function item(finding) {
  const [, claim, extent] = finding.sentence.match(/^(.* )(\S+ \S+)$/s);
  const target = linkTo({ finding: finding.id }, finding.swept ? "operator-list" : "matrix");
  return h(
    "li",
    { class: "finding" },
    h("a", { class: "sentence", ...target }, sentence(claim), h("span", { class: "extent" }, extent)),
    explanation(finding),
  );
}

function card(section, own) {
  const list = h("ul", {}, own.slice(0, SHOWN_FIRST).map(item));
  const more = h("button", { type: "button", class: "more", onclick: extend });
  function label() {
    more.textContent = `${grouped(own.length - list.children.length)} more`;
    more.hidden = own.length === list.children.length;
  }
  function extend() {
    const added = own.slice(list.children.length, list.children.length + SHOWN_NEXT).map(item);
    list.append(...added);
    added[0].querySelector("a").focus();
    label();
  }
  label();
  const heading = h(
    "h3",
    {},
    mark(MARKS[section.id]),
    section.title,
    h("span", { class: "count" }, grouped(own.length)),
  );
  return h("article", { class: "card", "data-section": section.id }, heading, list, more);
}

function nothing(isSearch, swept) {
  if (isSearch) return "No finding matches the search.";
  const some = (test) => fields.status.index.some((_, number) => read.swept(number) === swept && test(number));
  if (!some(counts)) return "No cell was judged.";
  const doubt = some((number) => read.status(number) === "inconclusive") ? ", but some are inconclusive" : "";
  return `No wrong answer, regression, ignored mode or failure was found in these cells${doubt}.`;
}

/** The findings of the sweep, or all the others. */
export function findingCards(swept) {
  const cards = h("div", { class: "cards" });
  watch(["q"], ({ q }) => {
    const result = searched(q, swept);
    const shown = result ? matching(result.found) : findings;
    const of = (section) => shown.filter((finding) => finding.section === section.id && finding.swept === swept);
    // A mode concerns most cases, so it is seldom what a search is after.
    const order = result ? sections.toSorted((a, b) => (a.id === "modes") - (b.id === "modes")) : sections;
    const filled = order.filter((section) => of(section).length).map((section) => card(section, of(section)));
    fill(cards, filled.length ? filled : h("p", { class: "empty" }, nothing(result, swept)));
  });
  return cards;
}

export const findingsView = () => ({
  id: "findings",
  title: "Findings",
  note: "One entry for each cause. What users of ORT and TVM meet on the newest torch comes first.",
  content: findingCards(false),
});
