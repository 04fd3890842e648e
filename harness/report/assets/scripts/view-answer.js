// The answer to the search, which stands before everything else.

import { answer, lanesText } from "report/answer.js";
import { buttonOf } from "report/cell-button.js";
import { read } from "report/data.js";
import { fill, h, sentence } from "report/dom.js";
import { fix, partyTag } from "report/finding.js";
import { ranges } from "report/ranges.js";
import { rowOf } from "report/rows.js";
import { searched } from "report/selection.js";
import { watch } from "report/state.js";
import { counted } from "report/words.js";

const MOST_OPEN = 4;
const MOST_LISTED = 40;
const NOTHING =
  "No case, operator or error here matches the search. `harness check FILE.py:NAME` judges your own model.";

/** One cause of failure, from its cells. */
function fault(numbers, all) {
  const [lead] = numbers;
  const others = new Set(numbers.map(read.case_key)).size - 1;
  const type = read.export_type(lead) === "ONNX" ? "" : ` as ${read.export_type(lead)}`;
  const name = h("code", {}, read.sample(lead)?.call ?? read.case(lead));
  const history = rowOf[lead].cells.flat().length > 1 && h("span", {}, ranges(rowOf[lead]));
  return h(
    "li",
    { class: "fault" },
    buttonOf(lead),
    h(
      "div",
      {},
      h("p", {}, name, others > 0 && ` and ${others} more`, `${type}, ${lanesText(numbers, all)}`),
      h("p", { class: "why" }, read.known(lead) ? sentence(read.known(lead).reason) : read.detail(lead)),
      fix(lead),
      h("p", { class: "meta" }, partyTag(read.blame(lead)?.party), history),
    ),
  );
}

export function faultList(faults, all) {
  const list = (some) =>
    h(
      "ul",
      { class: "faults" },
      some.map((numbers) => fault(numbers, all)),
    );
  const rest = faults.slice(MOST_OPEN, MOST_LISTED);
  const more = rest.length > 0 && h("details", {}, h("summary", {}, counted(rest.length, "more cause")), list(rest));
  return faults.length > 0 && [list(faults.slice(0, MOST_OPEN)), more];
}

export function answerView() {
  const view = h("section", { id: "answer", class: "card", tabindex: "-1", "aria-label": "Answer" });
  watch(["q"], ({ q }) => {
    const results = [searched(q, false), searched(q, true)];
    view.hidden = !results[0];
    // The answer lists this subject's own faults, where a finding would be headed by other cases' names.
    document.body.classList.toggle("answered", Boolean(results[0]?.subject));
    if (view.hidden) return fill(view);
    const found = answer(results);
    if (!found) return fill(view, h("p", { class: "line", role: "status" }, sentence(NOTHING)));
    fill(
      view,
      h("p", { class: "line", role: "status" }, sentence(found.line.replace(/\.?$/, "."))),
      found.notes.map((note) => note && h("p", { class: "muted" }, note)),
      faultList(found.faults, found.all),
    );
  });
  return view;
}
