// The one line that answers a search, and the faults behind it.

import { cellsWhere, columns, counts, failed, fields, newestFirst, passed, read } from "report/data.js";
import { releaseRanges } from "report/ranges.js";
import { isOrtRelease, rowOf } from "report/rows.js";
import { byName, counted, grouped, listed, percent } from "report/words.js";

const MAIN_RUNTIMES = { ort: "ORT", tvm: "TVM" };
const MOST_EXCEPTIONS = 3;
const LONGEST_CALL = 48; // characters

const distinct = (items) => [...new Set(items)];
const groups = (numbers, key) => [...Map.groupBy(numbers, key).values()];
const isWrong = (number) => read.status(number) === "mismatch";
const laneOf = (number) => `${read.exporter(number)} ${read.runtime(number)}`;
const dtypeOf = (number) => (read.swept(number) && read.case(number).match(/dtype=(\w+)/)?.[1]) || "float32";
const title = (runtime) => MAIN_RUNTIMES[runtime] ?? runtime;
const orAll = (numbers, test) => (numbers.some(test) ? numbers.filter(test) : numbers);

/** "in ORT and TVM under both exporters", naming exactly the lanes of these cells. `all` are the cells that ran. */
export function lanesText(numbers, all) {
  const exporters = distinct(all.map(read.exporter));
  const runtimes = (some) => listed(distinct(some.map(read.runtime)).sort(byName).map(title));
  const phrase = (sets) => {
    const own = sets.map((some) => read.exporter(some[0])).sort(byName);
    const under = own.length === 2 && exporters.length === 2 ? "both exporters" : listed(own);
    return `in ${runtimes(sets[0])} under ${under}`;
  };
  return groups(groups(numbers, read.exporter), runtimes).map(phrase).join(" and ");
}

/** What sets a failing case or sample apart, in a few words. */
function circumstance(number) {
  if (!read.swept(number)) return `\`${read.case(number)}\``;
  const call = read.sample(number)?.call ?? read.case(number);
  if (dtypeOf(number) !== "float32") return `${dtypeOf(number)} inputs`;
  if (/^[^[]*\[0,/.test(call)) return "an empty batch";
  if (/\d\[(\d+, )*0[,\]]/.test(call)) return "an empty tensor";
  if (/^[^[]*\d\[\]/.test(call)) return "a 0-d tensor";
  const short = call.replace(/^nn\.functional\./, "");
  return short.length <= LONGEST_CALL ? `\`${short}\`` : `some calls of \`${short.replace(/\(.*/s, "")}\``;
}

function circumstances(numbers) {
  const all = distinct(numbers.map(circumstance));
  const rest = all.length - MOST_EXCEPTIONS + 1;
  return listed(rest > 1 ? [...all.slice(0, MOST_EXCEPTIONS - 1), `${rest} more`] : all);
}

/** How a lane does on usual inputs. It is called right only if most of what could be judged passed. */
function standing(lane) {
  const usual = orAll(lane, (number) => dtypeOf(number) === "float32");
  const [good, bad] = [usual.filter(passed), usual.filter(failed)];
  if (!good.length && !bad.length) return "inconclusive";
  if (good.length > bad.length) return "right";
  return (good.length ? "often " : "") + (bad.some(isWrong) ? "gives a wrong answer" : "fails");
}

function claim(numbers) {
  const clause = ([word, lanes]) => {
    const own = lanes.flat();
    const [wrong, loud] = [own.filter(isWrong), own.filter((number) => failed(number) && !isWrong(number))];
    const exceptions = [
      wrong.length && `for a wrong answer on ${circumstances(wrong)}`,
      loud.length && `${wrong.length ? "an error " : ""}on ${circumstances(loud)}`,
    ].filter(Boolean);
    const except = word === "right" && exceptions.length ? `, except ${exceptions.join(", and ")}` : "";
    return `${word} ${lanesText(own, numbers)}${except}`;
  };
  const standings = [...Map.groupBy(groups(numbers, laneOf), standing)];
  return standings
    .sort(([a], [b]) => (b === "right") - (a === "right"))
    .map(clause)
    .join("; ");
}

/** The failing cells by cause, wrong answers first. In each group, the cell with the most to show leads. */
export function faults(numbers) {
  const cause = (number) =>
    read.known(number)?.reason ?? (isWrong(number) ? read.case(number).replace(/\[.*/s, "") : read.cause(number));
  const advice = (number) => 2 * (read.workarounds(number).length > 0) + Boolean(read.blame(number));
  const telling = (a, b) => advice(b) - advice(a) || read.column(b) - read.column(a);
  return groups(numbers.filter(failed), (number) => `${isWrong(number)} ${cause(number)}`)
    .map((group) => group.sort(telling))
    .sort((a, b) => isWrong(b[0]) - isWrong(a[0]) || b.length - a.length);
}

/** For each lane, the releases in which every case that passes today, and that the release can run, passed. */
function history(today) {
  const lane = (numbers) => {
    const rows = numbers.map((number) => rowOf[number]);
    const judged = (column) => rows.map((row) => row.cells[column]).filter((n) => n !== undefined && counts(n));
    const good = newestFirst.filter((column) => judged(column).length && judged(column).every(passed));
    return { numbers, text: releaseRanges(good) };
  };
  const cases = today.filter(
    (number) => passed(number) && !read.swept(number) && rowOf[number].cells.flat().length > 1,
  );
  return groups(groups(cases, laneOf).map(lane), ({ text }) => text).map(
    (lanes) =>
      `${lanes[0].text} ${lanesText(
        lanes.flatMap(({ numbers }) => numbers),
        today,
      )}`,
  );
}

/** Of the cells that match, those of the newest release. Unless the search says otherwise, under plain ONNX. */
function newest(numbers) {
  const plain = orAll(numbers.filter(counts), (number) => read.export_type(number) === "ONNX");
  const latest = distinct(plain.map(read.column))
    .map((column) => columns[column].torch)
    .sort(byName)
    .at(-1);
  const today = plain.filter((number) => columns[read.column(number)].torch === latest);
  // A variant speaks for a release only about cases that ran in nothing else.
  const own = new Set(today.filter((number) => !read.variant(number)).map(read.case_key));
  return { latest, today: today.filter((number) => !read.variant(number) || !own.has(read.case_key(number))) };
}

const inMainRuntimes = (numbers, settings) =>
  settings.runtime ? numbers : orAll(numbers, (number) => Object.hasOwn(MAIN_RUNTIMES, read.runtime(number)));

function evidence(numbers) {
  const size = (swept) => distinct(numbers.filter((n) => read.swept(n) === swept).map(read.case_key)).length;
  return listed(
    [size(false) && counted(size(false), "case"), size(true) && counted(size(true), "swept sample")].filter(Boolean),
  );
}

function ofSubject({ subject, settings }, isFound) {
  const about = cellsWhere((number) => isFound(number) && subject.cases[fields.case_key.index[number]]);
  const { latest, today } = newest(about);
  if (!today.length) {
    const why = about.length ? read.detail(about.at(-1)) : "it was not run with those settings";
    return { line: `${subject.name}: no result. ${why}`, notes: [], faults: [] };
  }
  const main = inMainRuntimes(today, settings);
  const others = today.filter((number) => !main.includes(number) && !isOrtRelease(read.runtime(number)));
  const share = (some) => `${read.runtime(some[0])} ${some.filter(passed).length} of ${some.length}`;
  const type = read.export_type(main[0]) === "ONNX" ? "" : ` as ${listed(distinct(main.map(read.export_type)))}`;
  const earlier = history(main);
  const notes = [
    `From ${evidence(main)}: ${grouped(main.filter(passed).length)} of ${counted(main.length, "cell")} pass.`,
    earlier.length > 0 && `The cases that pass here pass in torch ${earlier.join("; ")}.`,
    others.length > 0 && `Cells that pass in other runtimes: ${groups(others, read.runtime).map(share).join(", ")}.`,
  ];
  return { line: `${subject.name} on torch ${latest}${type}: ${claim(main)}`, notes, faults: faults(main), all: main };
}

function ofSettings({ settings }, isFound) {
  const { latest, today } = newest(orAll(cellsWhere(isFound), (number) => !read.swept(number)));
  const main = inMainRuntimes(
    orAll(today, (number) => !read.variant(number)),
    settings,
  );
  const rate = (lane) => `${percent(lane.filter(passed).length, lane.length)} ${lanesText(lane, main)}`;
  const wrong = distinct(main.filter(isWrong).map(read.case_key)).length;
  const line = `Of ${evidence(main)} on torch ${latest}, these pass: ${listed(groups(main, laneOf).map(rate))}`;
  return { line: `${line}. Silent wrong answers: ${counted(wrong, "case")}`, notes: [], faults: [] };
}

function ofText(isFound, isApproximate) {
  const numbers = cellsWhere((number) => isFound(number) && counts(number));
  const failing = numbers.filter(failed);
  const start = isApproximate ? "Nothing has that exact text. The most similar error is in" : "Found in";
  const where = `${counted(numbers.length, "cell")} of ${evidence(numbers)}, in torch ${releaseRanges(numbers.map(read.column))}`;
  const line = `${start} ${where}. ${failing.length === numbers.length ? "All" : grouped(failing.length)} of them fail`;
  return { line, notes: [], faults: faults(inMainRuntimes(newest(failing).today, {})), all: numbers };
}

/** `results` are those of the search outside the sweep and in it. Returns { line, notes, faults, all }, or null. */
export function answer(results) {
  // An exact match on one side is worth more than a similar error on the other.
  const exact = results.filter(({ approximate, found }) => !approximate && found.includes(1));
  const used = exact.length ? exact : results;
  const isFound = (number) => used.some(({ found }) => found[number]);
  if (results[0].subject) return ofSubject(results[0], isFound);
  if (!cellsWhere(isFound).some(counts)) return null;
  return results[0].terms.length ? ofText(isFound, !exact.length) : ofSettings(results[0], isFound);
}
