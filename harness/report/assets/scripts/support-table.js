// A small table of runtimes by exporters. For a subject, each place holds a verdict and caveats that open their cells.

import { byAdvice, commonest } from "report/answer.js";
import { buttonOf, cellLink } from "report/cell-button.js";
import { callOf, columns, failed, isWrong, mainRuntimes, read } from "report/data.js";
import { fill, h, sentence } from "report/dom.js";
import { fix, partyTag, reasonOf, sharedParty } from "report/finding.js";
import { byExporterIn } from "report/lanes.js";
import { LOOKS, mark } from "report/looks.js";
import { assumption } from "report/panel-probes.js";
import { isOrtRelease } from "report/rows.js";
import { byName, counted, distinct, grouped, listed, percent } from "report/words.js";

const MOST_ROWS = 3; // that are all shown at once
const MOST_ERRORS = 3; // likewise. Wrong answers are never folded away
const MOST_CALLS = 3; // that a caveat names
const USUAL_SHARE = 3; // a cause is usual if one failure in so many has it

const VERDICTS = {
  right: [LOOKS.pass, "Right"],
  wrong: [LOOKS.mismatch, "Has wrong answers"],
  partly: [{ glyph: "◐", tone: "lacking" }, "Some calls fail"],
  fails: [LOOKS.export_error, "Fails"],
  broken_mode: [LOOKS.broken_mode, "Mode not honoured"],
  other_opset: [LOOKS.other_opset, "Other opset"],
  unjudged: [LOOKS.inconclusive, "Not judged"],
};
const SHORTFALLS = {
  wrong: "Wrong answer",
  error: "Error",
  broken_mode: "Mode not honoured",
  other_opset: "Written at another opset",
  unjudged: "Not judged",
};

/** A provider that leaves its nodes to the CPU raises no error, though its cell does not pass. */
const fellBack = (number) => /Provider (took no node|left nodes to the CPU)$/.test(read.cause(number));

function why(number) {
  if (failed(number)) return reasonOf(number);
  if (read.mode(number) === "ignored") return `The exporter ignored ${read.export_type(number)}.`;
  return read.detail(number);
}

const cellItem = (number) => h("li", {}, buttonOf(number), h("code", {}, cellLink(number, callOf(number))));

function caveat({ shortfall, condition, cells, calls }, total) {
  const [lead] = byAdvice(cells);
  const cases = distinct(cells.map(read.case));
  const isOneCase = cases.length === 1 && !read.swept(lead) && total > cells.length;
  const names = isOneCase && !condition ? cases : calls.length <= MOST_CALLS ? calls : [];
  const within = names.length > 0 && `in ${listed(names.map((name) => `\`${name}\``))}`;
  const where = [within, condition].filter(Boolean).join(", ");
  // Where the cells share a cause but word it differently, one of them is an example.
  const isExample = !read.known(lead) && distinct(cells.map(read.detail)).length > 1;
  const reason = () => why(lead) && h("span", { class: "why" }, isExample && "For example: ", why(lead));
  // A few cells may share a condition by chance, so a wrong answer's known reason is never folded away behind one.
  const showsReason = !condition || (shortfall === "wrong" && Boolean(read.known(lead)));
  const summary = h(
    "summary",
    {},
    h("b", {}, cells.every(fellBack) ? "Falls back to the CPU" : SHORTFALLS[shortfall]),
    where && [" ", sentence(where)],
    " ",
    h("span", { class: "share" }, `${grouped(cells.length)} of ${grouped(total)}`),
    showsReason && reason(),
  );
  const party = partyTag(sharedParty(cells));
  const body = h("div");
  const ontoggle = () =>
    body.firstChild ??
    fill(
      body,
      !showsReason && reason(),
      failed(lead) && fix(lead, cases.length > 1),
      party && h("p", { class: "meta" }, party),
      h("ul", {}, cells.map(cellItem)),
    );
  return h("details", { class: "caveat", "data-shortfall": shortfall, ontoggle }, summary, body);
}

/** A limit of what a lane's cells show, which is no failure of theirs. */
const limit = (kind, text, cells, ...content) =>
  cells.length > 0 &&
  h(
    "details",
    { class: "caveat", "data-limit": kind },
    h("summary", {}, text),
    h("div", {}, content, h("ul", {}, cells.map(cellItem))),
  );

function limits({ cells, untried }) {
  const assuming = cells.filter((number) => read.works(number) && read.assumptions(number).length);
  const assumed = [...new Map(assuming.flatMap(read.assumptions).map((one) => [one.source, one])).values()];
  const notRun = `Not run here: ${counted(untried.length, "call")} that ${untried.length > 1 ? "fail" : "fails"} in ort`;
  return [
    limit("assumed", `Rests on ${counted(assumed.length, "assumption")}`, assuming, assumed.map(assumption)),
    limit("untried", notRun, untried),
  ];
}

export function verdictOf(lane) {
  const { verdict, working, total, caveats } = lane;
  const [look, label] = VERDICTS[verdict];
  const errors = caveats.filter(({ shortfall }) => shortfall === "error");
  const folded = errors.length > MOST_ERRORS + 1 ? errors.slice(MOST_ERRORS) : [];
  const drawn = (some) => some.map((each) => caveat(each, total));
  return [
    h(
      "p",
      { class: "standing", "data-verdict": verdict },
      mark(look),
      h("b", {}, label),
      h("span", { class: "share" }, `${grouped(working)} of ${grouped(total)} right`),
    ),
    drawn(caveats.filter((each) => !folded.includes(each))),
    folded.length > 0 && h("details", {}, h("summary", {}, counted(folded.length, "more error")), drawn(folded)),
    limits(lane),
  ];
}

/** The commonest reason why cells of a lane do not work, if it accounts for a good part of them. */
function usualCause(cells) {
  const short = cells.filter((number) => !read.works(number));
  const cause = (number) => (failed(number) ? (read.known(number)?.reason ?? read.cause(number)) : why(number));
  const [usual] = commonest(short, cause);
  if (!usual || USUAL_SHARE * usual.length < short.length) return null;
  const [lead] = byAdvice(usual);
  const opsets = distinct(usual.map(read.opset_requested));
  const where = opsets.length === 1 && (opsets[0] === null ? " at the default opset" : ` at opset ${opsets[0]}`);
  const share = cellLink(lead, counted(usual.length, "cell"));
  return why(lead) && h("p", { class: "usual" }, "Usual cause, in ", share, where, ": ", why(lead));
}

export function rateOf({ cells }) {
  const [working, wrong] = [cells.filter(read.works).length, cells.filter(isWrong).length];
  const rate = h(
    "p",
    { class: "standing" },
    h("b", {}, `${percent(working, cells.length)} right`),
    h(
      "span",
      { class: "share" },
      `${grouped(working)} of ${counted(cells.length, "cell")}, ${counted(wrong, "wrong answer")}`,
    ),
  );
  return [rate, usualCause(cells)];
}

function table(rows, exporters, content) {
  const line = (lanes) => {
    const [{ runtime, column, export_type }] = lanes;
    const notes = [export_type !== "ONNX" && export_type, columns[column].variant].filter(Boolean);
    const place = (exporter) => {
      const lane = lanes.find((each) => each.exporter === exporter);
      const inside = lane ? content(lane) : h("p", { class: "muted" }, "Not run");
      return h("td", { "data-exporter": exporter, "data-runtime": runtime }, inside);
    };
    const head = h("th", { scope: "row" }, runtime, notes.length > 0 && h("small", {}, notes.join(", ")));
    return h("tr", {}, head, exporters.map(place));
  };
  const heads = ["Runtime", ...exporters].map((name) => h("th", { scope: "col" }, name));
  return h("table", { class: "support" }, h("thead", {}, h("tr", {}, heads)), h("tbody", {}, rows.map(line)));
}

/** `content` draws one lane. The main runtimes are shown, and the others open on demand. */
export function supportTable(lanes, content) {
  const exporters = distinct(lanes.map((lane) => lane.exporter)).sort(byExporterIn(lanes[0].column));
  const rows = [...Map.groupBy(lanes, (lane) => [lane.runtime, lane.export_type, lane.column].join()).values()];
  rows.sort(([a], [b]) => byName(a.runtime, b.runtime));
  const isMain = ([{ runtime }]) => mainRuntimes.includes(runtime);
  if (rows.length <= MOST_ROWS || !rows.some(isMain)) return table(rows, exporters, content);
  function folded(some, noun) {
    const wrong = distinct(some.flat().flatMap((lane) => (lane.cells.some(isWrong) ? [lane.runtime] : [])));
    const names = wrong.length > 2 * MOST_ROWS ? `${wrong.length} of them` : listed(wrong);
    const summary = h(
      "summary",
      {},
      counted(some.length, noun),
      wrong.length > 0 && `, with wrong answers in ${names}`,
    );
    return some.length > 0 && h("details", { class: "others" }, summary, table(some, exporters, content));
  }
  const releases = rows.filter(([{ runtime }]) => isOrtRelease(runtime));
  const others = rows.filter((row) => !isMain(row) && !releases.includes(row));
  return [
    table(rows.filter(isMain), exporters, content),
    folded(others, "more runtime"),
    folded(releases, "ORT release"),
  ];
}
