// The rows that the search, a chosen finding and the switches leave.

import {
  columns,
  counts,
  defaultExporter,
  failed,
  fields,
  findings,
  findingWith,
  mainRuntimes,
  newestFirst,
  read,
} from "report/data.js";
import { outcome } from "report/looks.js";
import { isArchitecture, rows, settings } from "report/rows.js";
import { search } from "report/search.js";

export const ALL = "all";
const MAIN = mainRuntimes.join(" + ");
export const FILTERS = ["q", "finding", "show", "status", "release", "mode", ...settings.map(({ key }) => key)];
const FEW_ROWS = 40;

function outcomes(row) {
  const seen = new Set();
  row.cells.forEach((number, column) => counts(number) && seen.add(outcome(row, column)));
  return seen;
}

export const SHOW = {
  [ALL]: () => true,
  failing: (row) => row.cells.some(failed),
  changing: (row) => outcomes(row).size > 1,
};

let last = {};

/** The cells that the search text finds, in the sweep or outside it. Null without a text. */
export function searched(text = "", swept = false) {
  if (last.text !== text) last = { text, results: text.trim() ? search(text) : [null, null] };
  return last.results[Number(swept)];
}

function cellsOf(finding) {
  const position = findings.indexOf(finding);
  const members = fields.findings.values.map((positions) => positions.includes(position));
  return Uint8Array.from(fields.findings.index, (index) => members[index]);
}

/** The cells that a chosen finding or else the search leaves, in the sweep or outside it. */
export function narrowed(values, swept) {
  const finding = [findingWith(values.finding)].find((each) => each?.swept === swept);
  const result = searched(values.q, swept);
  return { finding, found: finding ? cellsOf(finding) : result?.found, approximate: !finding && result?.approximate };
}

const caseCount = (some) => new Set(some.map((row) => row.caseKey)).size;

/** What a switch offers. Among many runtimes, it also offers the two main ones together. */
export function choices({ key, options }) {
  const hasMain = key === "runtime" && options.length > 2 && mainRuntimes.every((name) => options.includes(name));
  return [...(hasMain ? [MAIN] : []), ...options, ...(options.length > 1 ? [ALL] : [])];
}

export const fits = (row, key, choice) =>
  choice === ALL || row[key] === choice || (choice === MAIN && mainRuntimes.includes(row[key]));

/** A switch that was not touched shows one value only if that hides no case, and the table would be long. */
function preset(setting, some, isNarrowed) {
  const [{ key, options }, all] = [setting, caseCount(some)];
  const hidesNone = (option) => caseCount(some.filter((row) => fits(row, key, option))) === all;
  if (isNarrowed && choices(setting).includes(MAIN) && some.length > FEW_ROWS && hidesNone(MAIN)) return MAIN;
  if (key !== "type" && (isNarrowed || columns.length === 1 || some.length <= FEW_ROWS)) return ALL;
  if (key === "exporter" && hidesNone(defaultExporter)) return defaultExporter;
  // Of several, the one that was run on the most releases: an optional runtime has one column.
  const reach = (option) => columns.filter((_, at) => some.some((row) => row[key] === option && at in row.cells));
  const reached = columns.filter((_, at) => some.some((row) => at in row.cells));
  // A case that is only meant for another runtime, as the quantised ones are, does not count against `ort`.
  const isMain = (option) => key === "runtime" && option === "ort" && reach(option).length > reached.length / 2;
  const fitting = (key === "type" ? options.slice(0, 1) : options).filter((one) => hidesNone(one) || isMain(one));
  return fitting.sort((a, b) => reach(b).length - reach(a).length)[0] ?? ALL;
}

/** Keep the cells of one release, and of one mode if that is given. */
function within(found, { release, mode }) {
  const isIn = (number) => columns[read.column(number)].name === release && (!mode || read.mode(number) === mode);
  return Uint8Array.from(fields.mode.index, (_, number) => isIn(number) && counts(number) && (!found || found[number]));
}

/** The architectures have a view of their own, so beside other cases they appear only when they are asked for. */
const usualRows = rows.every(isArchitecture) ? rows : rows.filter((row) => !isArchitecture(row));

export function select(values) {
  const { finding, found: searchedFor, approximate } = narrowed(values, false);
  const found = values.release ? within(searchedFor, values) : searchedFor;
  const candidates = found ? rows.filter((row) => row.cells.some((number) => found[number])) : usualRows;

  const chosen = {};
  const isSet = (setting) => [ALL, ...choices(setting)].includes(values[setting.key]);
  const turn = (setting) => (isSet(setting) ? 0 : setting.key === "type" ? 1 : 2);
  let shown = candidates;
  for (const setting of [...settings].sort((a, b) => turn(a) - turn(b))) {
    const { key } = setting;
    chosen[key] = isSet(setting) ? values[key] : preset(setting, shown, Boolean(found));
    shown = shown.filter((row) => fits(row, key, chosen[key]));
  }
  chosen.show = Object.hasOwn(SHOW, values.show) ? values.show : ALL;
  const switched = shown;
  shown = shown.filter(SHOW[chosen.show]);
  if (values.status)
    shown = shown.filter((row) => row.cells.some((_, column) => outcome(row, column) === values.status));
  const shownColumns = newestFirst.filter((at) => !columns[at].variant || switched.some((row) => at in row.cells));
  return { values, finding, found, approximate, candidates, chosen, switched, shown, shownColumns };
}
