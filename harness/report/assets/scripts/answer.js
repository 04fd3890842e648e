// What a search is answered with: a subject's support, the pass rates of some settings, or the causes of an error.

import { cellsWhere, columns, counts, failed, isWrong, read } from "report/data.js";
import { isExtra, rowOf } from "report/rows.js";
import { cellsByLane, laneAt, lanesOf } from "report/subjects.js";
import { byName } from "report/words.js";

export const orAll = (items, test) => (items.some(test) ? items.filter(test) : items);

/** The items in groups, the largest first. */
export const commonest = (items, key) => [...Map.groupBy(items, key).values()].sort((a, b) => b.length - a.length);

/** Of cells that fail alike, the one with the most to show comes first. */
export function byAdvice(numbers) {
  const advice = (number) => 2 * (read.workarounds(number).length > 0) + Boolean(read.blame(number));
  const release = (number) => columns[read.column(number)].torch;
  return numbers.toSorted((a, b) => advice(b) - advice(a) || byName(release(b), release(a)));
}

/** The failing cells by cause, the commonest first. */
export function causes(numbers) {
  const cause = (number) =>
    read.known(number)?.reason ?? (isWrong(number) ? read.case(number).replace(/\[.*/s, "") : read.cause(number));
  return commonest(numbers.filter(failed), (number) => `${isWrong(number)} ${cause(number)}`).map(byAdvice);
}

/** Of some lanes, those of the newest release. Unless the search says otherwise, under plain ONNX. */
function newest(lanes) {
  const plain = orAll(lanes, (lane) => lane.export_type === "ONNX");
  const release = (lane) => columns[lane.column].torch;
  const torch = [...new Set(plain.map(release))].sort(byName).at(-1);
  return { torch, lanes: plain.filter((lane) => release(lane) === torch) };
}

function ofSubject({ subject, settings, asked }) {
  const all = lanesOf(subject);
  const valueOf = (lane, name) => (name === "torch" ? columns[lane.column].torch : lane[name]);
  const fitting = (some) => all.filter((lane) => some.every(([name, wanted]) => wanted.includes(valueOf(lane, name))));
  const inAnyRelease = fitting(Object.entries(settings).filter(([name]) => name !== "torch"));
  const run = (inAnyRelease.length ? inAnyRelease : all).map((lane) => lane.column);
  return { kind: "subject", subject, asked, ...newest(fitting(Object.entries(settings))), columns: run };
}

/** How many cases work in each lane. The sweep, a variant or an extra folder speaks only where nothing else ran. */
function ofSettings(numbers) {
  const asides = [read.swept, read.variant, (number) => isExtra(rowOf[number])];
  const own = asides.reduce((left, isAside) => orAll(left, (number) => !isAside(number)), numbers);
  const lanes = [...cellsByLane(own).values()].map((cells) => ({ ...laneAt(cells[0]), cells }));
  return { kind: "settings", ...newest(lanes) };
}

/** `results` are those of the search outside the sweep and in it. The answer's `kind` says what else it holds. */
export function answer(results) {
  const [{ subject, terms, operators = [] }] = results;
  if (subject) return ofSubject(results[0]);
  // An exact match on one side is worth more than a similar error on the other.
  const exact = results.filter(({ approximate, found }) => !approximate && found.includes(1));
  const used = exact.length ? exact : results;
  const numbers = cellsWhere((number) => counts(number) && used.some(({ found }) => found[number]));
  if (!numbers.length) return { kind: "nothing", operators };
  if (!terms.length) return ofSettings(numbers);
  return { kind: exact.length ? "text" : "guess", numbers, operators };
}
