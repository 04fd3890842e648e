// "passes since 2.13.0". A range never spans a release that was not run.

import { columns, counts, failed, read } from "report/data.js";
import { outcome } from "report/looks.js";
import { listed } from "report/words.js";

const VERBS = {
  pass: "passes",
  mismatch: "wrong answer",
  fails: "fails",
  broken_mode: "mode not honoured",
  other_opset: "other opset",
  inconclusive: "inconclusive",
};

function verb(row, column) {
  const key = outcome(row, column);
  return VERBS[key] ?? (failed(row.cells[column]) ? VERBS.fails : null);
}

/** Runs of neighbouring releases of which the same can be said. */
function runs(row) {
  const found = [];
  row.cells.forEach((number, column) => {
    if (!counts(number)) return;
    const last = found.at(-1);
    const joins = last !== undefined && last.to === columns[column].follows;
    if (joins && last.verb === verb(row, column)) last.to = column;
    else found.push({ verb: verb(row, column), from: column, to: column, isChange: joins });
  });
  return found;
}

function span({ from, to, isChange }) {
  if (isChange && columns[to].newest) return `since ${columns[from].name}`;
  return from === to ? `in ${columns[to].name}` : `in ${columns[from].torch} to ${columns[to].name}`;
}

/** What holds in the newest release comes first. */
export function ranges(row) {
  const found = runs(row);
  const own = found.filter((run) => !columns[run.to].variant);
  const verbs = new Set([...own.reverse(), ...found].map((run) => run.verb));
  const spans = (each) => found.filter((run) => run.verb === each).map(span);
  const terse = (texts) =>
    texts.map((text, i) => (i && texts[i - 1].startsWith("in ") ? text.replace(/^in /, "") : text));
  return [...verbs].map((each) => `${each} ${listed(terse(spans(each)))}`).join("; ");
}

/** What is said beside a row: its ranges, or with only one release its cause. */
export const remark = (row) => (columns.length === 1 && read.detail(row.cells[0])) || ranges(row);

/** Some columns as "1.12.0 to 1.13.1 and 2.16.0". */
export function releaseRanges(some) {
  const found = [];
  for (const column of [...new Set(some)].sort((a, b) => a - b)) {
    if (found.length && found.at(-1).to === columns[column].follows) found.at(-1).to = column;
    else found.push({ from: column, to: column });
  }
  return listed(found.map((run) => span(run).replace(/^in /, "")));
}
