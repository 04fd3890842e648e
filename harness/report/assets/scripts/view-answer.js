// The answer to the search, which stands before everything else.

import { answer, byAdvice, causes, commonest } from "report/answer.js";
import { buttonOf, cellLink } from "report/cell-button.js";
import { callOf, exportCommands, failed, fields, read } from "report/data.js";
import { copyable, fill, h, sentence } from "report/dom.js";
import { fix, partyTag, reasonOf, sharedParty } from "report/finding.js";
import { commandFor } from "report/panel-release.js";
import { releaseRanges } from "report/ranges.js";
import { searched } from "report/selection.js";
import { bareName } from "report/similar-errors.js";
import { linkTo, watch } from "report/state.js";
import { fold, subjectNamed, subjectsOf, withoutNamespace } from "report/subjects.js";
import { rateOf, supportTable, verdictOf } from "report/support-table.js";
import { byName, counted, distinct, grouped, listed } from "report/words.js";

const MOST_OPEN = 4;
const MOST_LISTED = 40;
const MOST_NAMES = 6;
const NOTHING =
  "No case, operator or error here matches the search. `harness check FILE.py:NAME` judges your own model.";

const line = (text) => h("p", { class: "line", role: "status" }, sentence(text));
const note = (...content) => h("p", { class: "muted" }, content);
const few = (names) =>
  listed(
    names.length > MOST_NAMES ? [...names.slice(0, MOST_NAMES - 1), `${names.length - MOST_NAMES + 1} more`] : names,
  );

function evidence(numbers) {
  const size = (swept) => distinct(numbers.filter((n) => read.swept(n) === swept).map(read.case_key)).length;
  const sizes = [size(false) && counted(size(false), "case"), size(true) && counted(size(true), "swept sample")];
  return listed(sizes.filter(Boolean));
}

/** "in ort and tvm under dynamo, in ort under torchscript": exactly the lanes of these cells. */
function lanesText(numbers) {
  const runtimes = (some) => few(distinct(some.map(read.runtime)).sort(byName));
  const phrase = (sets) => `in ${runtimes(sets[0])} under ${listed(sets.map(([n]) => read.exporter(n)).sort(byName))}`;
  return commonest(commonest(numbers, read.exporter), runtimes).map(phrase).join(", ");
}

/** One cause of failure, from its cells. A guess shows the error itself, and neither a reason nor a fix. */
function fault(numbers, { total, isGuess }) {
  const [lead] = numbers;
  const others = new Set(numbers.map(read.case_key)).size - 1;
  const types = distinct(numbers.map(read.export_type)).sort(byName);
  const type = types.join() === "ONNX" ? "" : ` as ${listed(types)}`;
  const share = total && h("span", {}, `${grouped(numbers.length)} of ${counted(total, "cell")}`);
  return h(
    "li",
    { class: "fault" },
    buttonOf(lead),
    h(
      "div",
      {},
      h("p", {}, h("code", {}, callOf(lead)), others > 0 && ` and ${others} more`, `${type}, ${lanesText(numbers)}`),
      h("p", { class: "why" }, isGuess ? read.detail(lead) : reasonOf(lead)),
      !isGuess && fix(lead, others > 0),
      !isGuess && h("p", { class: "meta" }, partyTag(sharedParty(numbers)), share || null),
    ),
  );
}

/** `faults` are the cells of each cause. */
function faultList(faults, options = {}) {
  const list = (some) =>
    h(
      "ul",
      { class: "faults" },
      some.map((numbers) => fault(numbers, options)),
    );
  const rest = faults.slice(MOST_OPEN, MOST_LISTED);
  const more = rest.length > 0 && h("details", {}, h("summary", {}, counted(rest.length, "more cause")), list(rest));
  return faults.length > 0 && [list(faults.slice(0, MOST_OPEN)), more];
}

/** What mended the most of these cells, and the command that did so for a file that is already exported. */
function usualFixes(numbers) {
  const fixes = byAdvice(numbers.filter((number) => read.workarounds(number).length)).flatMap((number) =>
    read.workarounds(number).map((workaround) => ({ number, ...workaround })),
  );
  const tried = distinct(fixes.map(({ number }) => number)).length;
  const [usual] = commonest(fixes, ({ summary }) => summary);
  const [repair] = commonest(
    fixes.filter(({ command }) => command),
    ({ command }) => command,
  );
  function said(label, same) {
    const [{ number, summary, command }] = same;
    const share = `Checked on ${counted(same.length, "cell")}`;
    return [
      h("p", { class: "fix" }, h("b", {}, label), sentence(`${summary}. `), cellLink(number, share), "."),
      command && copyable(command),
    ];
  }
  const isUsual = usual && 3 * usual.length >= tried; // or else the failures have too little in common
  return isUsual && [said("Usual fix: ", usual), repair && !usual[0].command && said("For an exported file: ", repair)];
}

/** Say so if most of these failures come from another export type, where plain ONNX does not have them. */
function exportTypes(numbers) {
  const key = (n) => `${read.case_key(n)} ${read.column(n)} ${read.exporter(n)} ${read.runtime(n)}`;
  const special = numbers.filter((number) => read.export_type(number) !== "ONNX");
  const plain = new Set(numbers.filter((number) => read.export_type(number) === "ONNX").map(key));
  if (2 * special.filter((number) => !plain.has(key(number))).length <= numbers.length) return null;
  const types = listed(commonest(special, read.export_type).map(([number]) => read.export_type(number)));
  return h("p", {}, `${grouped(special.length)} of them come from an export type other than ONNX: ${types}.`);
}

function related(subjects) {
  const links = subjects
    .slice(0, 2 * MOST_NAMES)
    .map(({ titles, names }, i) => [i > 0 && ", ", h("a", linkTo({ q: names[0] }, "answer"), titles[0])]);
  const rest = subjects.length - links.length;
  return links.length > 0 && note("See the support of ", links, rest > 0 && ` and ${grouped(rest)} more`, ".");
}

/** The failing cells by cause. A call of an operator that the error names comes before one that only uses it. */
function causesFor(numbers, operators) {
  const subjects = operators.map((operator) => subjectNamed([bareName(operator)]));
  const own = new Set(subjects.flatMap((subject) => subject?.cases ?? []));
  const isOwn = (number) => own.has(fields.case_key.index[number]);
  return causes(numbers)
    .map((same) => same.toSorted((a, b) => isOwn(b) - isOwn(a)))
    .sort(([a], [b]) => isOwn(b) - isOwn(a));
}

/** For an error that only older releases of ONNX Runtime give, the command that makes a file for one of them. */
function forOldReleases(failing) {
  const releases = distinct(failing.map(read.runtime)).sort(byName);
  if (!releases.every((runtime) => Object.hasOwn(exportCommands, runtime))) return null;
  const range = releases.length > 1 ? `from ${releases[0]} to ${releases.at(-1)}` : releases[0];
  const text = `It was seen only in older releases, ${range}. Upgrade, or put your own release into this command.`;
  return h("div", { class: "for-release" }, h("p", {}, text), commandFor(releases.at(-1)));
}

function ofText({ numbers, operators }) {
  const failing = numbers.filter(failed);
  if (failing.length < numbers.length)
    return [
      line(
        `Found in ${counted(numbers.length, "cell")} of ${evidence(numbers)}, of which ${grouped(failing.length)} fail.`,
      ),
      related(subjectsOf(numbers)),
      faultList(causes(failing), { total: failing.length }),
    ];
  const forOld = forOldReleases(failing);
  return [
    line(`Found in ${counted(failing.length, "failing cell")} of ${evidence(failing)}.`),
    exportTypes(failing),
    forOld ?? usualFixes(failing),
    faultList(causesFor(failing, operators), { total: failing.length }),
    note(`Seen in torch ${releaseRanges(failing.map(read.column))}. Other cells of the same cases may pass.`),
    !forOld && related(subjectsOf(failing)),
  ];
}

const ofGuess = ({ numbers, operators }) => [
  line("A guess: no cell has this error, and these only look like it."),
  note(sentence("Yours may have another cause. `harness check FILE.py:NAME` judges your own model.")),
  faultList(causesFor(numbers, operators), { isGuess: true }),
];

/** What is known of an operator that an error names, when no cell has that error. */
function whetherRun(operator) {
  const name = bareName(operator);
  const isOnnx = /^[A-Z]\w*$/.test(operator);
  const isHeld = isOnnx && fields.operators.values.some((held) => Object.hasOwn(held, name));
  const subject = !isOnnx && /^\w+$/.test(name) && subjectNamed([name]);
  const [code, said] = [h("code", {}, operator), " was run, and no cell has this error."];
  if (subject || isHeld) return [h("p", {}, code, said), subject && related([subject])];
  const lack = isOnnx ? "no graph here holds it" : "no case or swept sample here is about it";
  return h("p", {}, code, ` was not run${isOnnx ? "" : " on its own"}: ${lack}.`);
}

const ofNothing = ({ operators }) => [line(NOTHING), operators.slice(0, MOST_NAMES).map(whetherRun)];

function ofSubject({ subject, asked, torch, lanes, columns }) {
  // A kernel with a private name is counted, but is not what anyone calls it.
  const titles = subject.titles.filter((title, _, all) => !title.includes("._") || all.every((t) => t.includes("._")));
  const plain = (title) => fold(withoutNamespace(title)).replaceAll(" ", "").split(".").at(-1);
  const calls = few(titles.map((title) => `\`${title}\``));
  const isAsAsked = titles.some((title) => plain(title) === plain(asked));
  const name = isAsAsked ? calls : `\`${asked}\` (judged by ${calls})`;
  const releases = columns.length > 0 && `It was run in torch ${releaseRanges(columns)}.`;
  if (!lanes.length)
    return [line(`${name}: ${releases ? "not run with those settings" : "no cell could be run"}.`), note(releases)];
  const isOnlyRelease = distinct(columns).length === 1;
  return [
    line(`${name} on torch ${torch}`),
    supportTable(lanes, verdictOf),
    note(
      `From ${evidence(lanes.flatMap(({ cells }) => cells))}.`,
      !isOnlyRelease && ` ${releases} Add a release, an exporter or a runtime to the search to choose it.`,
    ),
  ];
}

const ofSettings = ({ torch, lanes }) => [
  line(`Pass rates of ${evidence(lanes.flatMap(({ cells }) => cells))} on torch ${torch}`),
  supportTable(lanes, rateOf),
];

const KINDS = { subject: ofSubject, settings: ofSettings, text: ofText, guess: ofGuess, nothing: ofNothing };

const unused = ({ leftOut = [] }) =>
  leftOut.length > 0 &&
  h("p", { class: "left-out muted" }, `Left out of the search: ${few(leftOut.map((word) => `“${word}”`))}.`);

/** The command that makes a file for each release of ONNX Runtime that the search names. */
const commands = ({ settings }) =>
  (settings.runtime ?? [])
    .filter((runtime) => Object.hasOwn(exportCommands, runtime))
    .map((runtime) => h("div", { class: "for-release" }, commandFor(runtime)));

function standIn({ missing, settings }) {
  if (!missing) return null;
  const instead = settings.torch.length ? `Its series is here as ${listed(settings.torch.toSorted(byName))}.` : "";
  return h("p", { class: "stand-in" }, `Torch ${missing} was not run. ${instead}`);
}

export function answerView() {
  const view = h("section", { id: "answer", class: "card", tabindex: "-1", "aria-label": "Answer" });
  watch(["q"], ({ q }) => {
    const results = [searched(q, false), searched(q, true)];
    view.hidden = !results[0];
    const found = results[0] && answer(results);
    // A finding would tell of other subjects too, or lend a guess the releases of another error.
    document.body.classList.toggle("answered", ["subject", "guess"].includes(found?.kind));
    document.body.classList.toggle("guessed", found?.kind === "guess");
    if (view.hidden) return fill(view);
    const [query] = results;
    const further = related(query.others ?? []);
    fill(view, standIn(query), unused(query), KINDS[found.kind](found), further, commands(query));
  });
  return view;
}
