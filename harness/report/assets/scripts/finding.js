// What is said of a fault wherever it is listed: why, whose it is, and what to do instead.

import { cellLink } from "report/cell-button.js";
import { read } from "report/data.js";
import { h, link, sentence } from "report/dom.js";
import { PARTIES } from "report/looks.js";

/** The fix of one cell, with a link to its code and its script. */
export function fix(number) {
  const [workaround] = read.workarounds(number);
  const hasScript = read.explanation(number)?.repro;
  const parts = [workaround && "Code", hasScript && (workaround ? "script" : "Script")].filter(Boolean);
  const suggestion = read.suggestion(number) && `Usual cure, not run: ${read.suggestion(number)}. `;
  const said = workaround ? [h("b", {}, "Fix: "), sentence(`${workaround.summary}. `)] : sentence(suggestion);
  return h("p", { class: "fix" }, said, cellLink(number, parts.join(" and ") || "Details"));
}

export const partyTag = (party) =>
  party && party !== "unknown" && h("span", { class: "party" }, `Fault: ${PARTIES[party].toLowerCase()}`);

export function explanation({ settings, cause, known, party, lead, over, section }) {
  const why = known?.reason ?? cause;
  const tags = [partyTag(party), h("span", {}, settings), over && h("span", {}, "since fixed")];
  return [
    why && h("p", { class: "why", title: cause }, sentence(why)),
    section !== "modes" && fix(lead),
    h("p", { class: "meta" }, tags, known?.link && link(known.link)),
  ];
}

/** The finding to which a table is narrowed. */
export const chosenFinding = (finding) =>
  h("div", { class: "card chosen" }, h("strong", {}, sentence(finding.sentence)), explanation(finding));
