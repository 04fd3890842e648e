// What is said of a fault wherever it is listed: why, whose it is, and what to do instead.

import { cellLink } from "report/cell-button.js";
import { read } from "report/data.js";
import { h, link, sentence } from "report/dom.js";
import { PARTIES } from "report/looks.js";
import { distinct } from "report/words.js";

/** The fix of one cell, with a link to its code and its script. Among several cases, it says which one it mends. */
export function fix(number, amongSeveral = false) {
  const [workaround] = read.workarounds(number);
  const hasScript = read.explanation(number)?.repro;
  const parts = [workaround && "Code", hasScript && (workaround ? "script" : "Script")].filter(Boolean);
  const suggestion = read.suggestion(number) && `Usual cure, not run: ${read.suggestion(number)}. `;
  const label = amongSeveral ? `Fix for ${read.case(number).split("[")[0]}: ` : "Fix: ";
  const said = workaround ? [h("b", {}, label), sentence(`${workaround.summary}. `)] : sentence(suggestion);
  return h("p", { class: "fix" }, said, cellLink(number, parts.join(" and ") || "Details"));
}

/** Why a cell fails: the known reason, or else its error. */
export const reasonOf = (number) => (read.known(number) ? sentence(read.known(number).reason) : read.detail(number));

/** Whose fault these cells are, if all that have a party agree. */
export function sharedParty(numbers) {
  const parties = distinct(numbers.map((number) => read.blame(number)?.party).filter(Boolean));
  return parties.length === 1 ? parties[0] : null;
}

export const partyTag = (party) =>
  party && party !== "unknown" && h("span", { class: "party" }, `Fault: ${PARTIES[party].toLowerCase()}`);

export function explanation({ examples, settings, cause, known, party, lead, cases, over, section }) {
  const why = known?.reason ?? cause;
  const tags = [
    partyTag(party),
    examples && h("span", {}, `seen in ${examples}`),
    h("span", {}, settings),
    over && h("span", {}, "since fixed"),
  ];
  return [
    why && h("p", { class: "why", title: cause }, sentence(why)),
    section !== "modes" && fix(lead, cases > 1),
    h("p", { class: "meta" }, tags, known?.link && link(known.link)),
  ];
}

/** The finding to which a table is narrowed. */
export const chosenFinding = (finding) =>
  h("div", { class: "card chosen" }, h("strong", {}, sentence(finding.sentence)), explanation(finding));
