// Where a shared link lands, and what is said if its target is not in these results.

import { findingWith } from "report/data.js";
import { fill } from "report/dom.js";
import { linkedCell } from "report/panel.js";
import { FILTERS } from "report/selection.js";
import { holders } from "report/shared-cell.js";
import { onArrival, revealFirst, watch } from "report/state.js";
import { sideAt } from "report/view-compare.js";

function whatIsGone(values) {
  const { cell, torch, finding, from, to } = values;
  if (cell && !linkedCell(values)) return `The cell in this link (${cell.replaceAll("|", ", ")}, torch ${torch})`;
  if (finding && !findingWith(finding)) return "The finding in this link";
  const side = [from, to].find((each) => each && !sideAt(each));
  return side && `One side of this comparison (${side.replaceAll("|", ", ")})`;
}

function land(values) {
  const has = (keys) => keys.some((key) => values[key]);
  if (whatIsGone(values)) return;
  const cell = linkedCell(values);
  if (cell) revealFirst(...holders(cell));
  else if (findingWith(values.finding)?.swept || has(["swept", "lane", "verdict", "dtype"])) revealFirst("operator-list");
  else if (has(["from", "to"])) revealFirst("compare");
  else if (has(["ort", "deployed"])) revealFirst("ort-releases");
  else if (values.q && !values.finding) scrollTo(0, 0);
  else if (has(FILTERS)) revealFirst("matrix", "operator-list");
}

export function startLanding(notice) {
  watch(["cell", "torch", "finding", "from", "to"], (values) => {
    const gone = whatIsGone(values);
    notice.hidden = !gone;
    fill(notice, gone && `${gone} is not in these results.`);
  });
  onArrival(land);
}
