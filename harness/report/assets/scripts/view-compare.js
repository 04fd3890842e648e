// From one torch, exporter and runtime to another: what gets worse, and what gets better.

import { buttonOf } from "report/cell-button.js";
import { compared, differ, sides } from "report/changes.js";
import { callOf, columns, failed, isWrong, read } from "report/data.js";
import { fill, h } from "report/dom.js";
import { fix, reasonOf } from "report/finding.js";
import { byExporter, byRuntime } from "report/lanes.js";
import { isOrtRelease, rowOf } from "report/rows.js";
import { redrawOn, update } from "report/state.js";
import { byName, counted, grouped, listed } from "report/words.js";

const BATCH = 8;
const PARTS = { torch: "torch", exporter: "Exporter", runtime: "Runtime" };

export const sideAt = (key) => sides.find((side) => side.key === key);

/** Each side of `some`, with each later one that differs from it in this part alone, as [later, earlier]. */
function pairsIn(some, part) {
  const isBeside = (a, b) => Object.keys(PARTS).every((each) => (a[each] === b[each]) !== (each === part));
  return some.flatMap((side, at) =>
    some
      .slice(at + 1)
      .filter((other) => isBeside(side, other))
      .map((other) => [other, side]),
  );
}

/** Whichever is the default, people move away from TorchScript. */
const awayFromTorchScript = ([from, to]) => (to.exporter === "torchscript" ? [to, from] : [from, to]);

/** The usual questions that the results can answer. Each takes its first pair that differs, if any does. */
function questions() {
  const releases = sides
    .filter(({ runtime }) => isOrtRelease(runtime))
    .sort((a, b) => byName(b.runtime, a.runtime));
  const others = sides.filter(({ runtime }) => !isOrtRelease(runtime));
  const isUpgrade = ([from, to]) => columns[from.column].variant === columns[to.column].variant;
  const torches = pairsIn([...others, ...releases], "torch");
  const candidates = {
    "Upgrade torch": torches.some(isUpgrade) ? torches.filter(isUpgrade) : torches,
    "Change exporter": pairsIn(sides, "exporter").map(awayFromTorchScript),
    "Upgrade ONNX Runtime": pairsIn(releases, "runtime"),
    "Two runtimes": pairsIn(others.length > 1 ? others : [...others, ...releases.slice(0, 1)], "runtime").map((pair) =>
      pair.toReversed(),
    ),
  };
  return Object.entries(candidates)
    .filter(([, pairs]) => pairs.length)
    .map(([label, pairs]) => {
      const telling = pairs.find((pair) => differ(...pair));
      const [from, to] = telling ?? pairs[0];
      return { label, from, to, differs: Boolean(telling) };
    });
}

function change([old, now]) {
  const bad = read.works(now) ? old : now;
  const { opset } = rowOf[now];
  const name = [h("code", {}, callOf(now)), opset !== "default" && ` at opset ${opset}`];
  const why = reasonOf(bad);
  const text = h("div", {}, h("p", {}, name), h("p", { class: "why" }, why), bad === now && failed(now) && fix(now));
  return h("li", { class: "fault" }, h("span", { class: "step" }, buttonOf(old), "→", buttonOf(now)), text);
}

function card(kind, title, pairs) {
  const list = h("ul", {}, pairs.slice(0, BATCH).map(change));
  const more = h("button", { type: "button", class: "more", hidden: pairs.length <= BATCH, onclick }, "Show all");
  function onclick() {
    list.append(...pairs.slice(BATCH).map(change));
    list.children[BATCH].querySelector("button").focus();
    more.hidden = true;
  }
  const heading = h("h3", {}, title, h("span", { class: "count" }, grouped(pairs.length)));
  return h(
    "article",
    { class: "card", "data-change": kind },
    heading,
    pairs.length ? list : h("p", { class: "muted" }, "Nothing."),
    more,
  );
}

/**
 * Three lists that choose a side. An exporter or a runtime can only be chosen if it was run with the side's torch,
 * so neither changes that. Where a choice has no results with the rest of the side, the runtime gives way last.
 */
function chooser(key, label, side, other) {
  function list([part, caption]) {
    const within = sides.filter((one) => part === "torch" || one.torch === side.torch);
    function onchange({ target }) {
      const likeness = (one) => 2 * (one.runtime === side.runtime) + (one.exporter === side.exporter);
      const [best] = within.filter((one) => one[part] === target.value).sort((a, b) => likeness(b) - likeness(a));
      update({ ...other, [key]: best.key });
    }
    const values = [...new Set(sides.map((one) => one[part]))];
    if (part !== "torch") values.sort(part === "runtime" ? byRuntime : byExporter);
    const option = (value, disabled) => h("option", { value, disabled, selected: value === side[part] }, value);
    const { run, absent } = Object.groupBy(values, (value) =>
      within.some((one) => one[part] === value) ? "run" : "absent",
    );
    const unrun = absent?.map((value) => option(value, true));
    const options = [
      run.map((value) => option(value, false)),
      unrun && h("optgroup", { label: `Not run with torch ${side.torch}` }, unrun),
    ];
    const select = h("select", { id: `${key}-${part}`, onchange }, options);
    return h("label", { class: "switch" }, h("span", { class: "caption" }, caption), select);
  }
  return h(
    "div",
    { class: "side", role: "group", "aria-label": label },
    h("b", {}, label),
    Object.entries(PARTS).map(list),
  );
}

/** A case is compared once at each opset, so there may be more comparisons than cases. */
function whatIsCompared(numbers) {
  const size = (swept) => new Set(numbers.filter((n) => read.swept(n) === swept).map((n) => rowOf[n].caseKey)).size;
  const [cases, samples] = [size(false), size(true)];
  const names = listed([(cases || !samples) && counted(cases, "case"), samples && counted(samples, "swept sample")].filter(Boolean));
  if (cases + samples === numbers.length) return names;
  return `${grouped(numbers.length)} pairs of case and opset (${names})`;
}

function summary({ worse, better, other, stillWrong, shared, alone }) {
  const wrong = worse.filter(([, now]) => isWrong(now)).length;
  const swept = alone.filter(read.swept).length;
  const among = swept === alone.length ? "all" : grouped(swept);
  const sentences = [
    `Of ${whatIsCompared(shared)} judged on both sides: ${grouped(worse.length)} worse,`,
    `with ${counted(wrong, "new wrong answer")}, and ${grouped(better.length)} better.`,
    other.length > 0 && `Changed without passing: ${grouped(other.length)}.`,
    `Wrong on both sides: ${grouped(stillWrong)}.`,
    alone.length > 0 && `Not compared, since only one side judged them: ${grouped(alone.length)}.`,
    swept > 0 && `Swept samples make up ${among} of those.`,
  ];
  return sentences.filter(Boolean).join(" ");
}

export function compareView() {
  const usual = sides.length > 1 ? questions() : [];
  if (!usual.length) return null;
  const opening = usual.find(({ differs }) => differs) ?? usual[0];
  const content = h("div");
  redrawOn(["from", "to"], (values) => {
    const [from, to] = [sideAt(values.from) ?? opening.from, sideAt(values.to) ?? opening.to];
    const shortcut = ({ label, from: one, to: other }, at) => {
      const onclick = () => update({ from: one.key, to: other.key });
      const pressed = String(one === from && other === to);
      return h("button", { type: "button", id: `question-${at}`, "aria-pressed": pressed, onclick }, label);
    };
    const changes = compared(from, to);
    fill(
      content,
      h(
        "div",
        { class: "switches" },
        h(
          "div",
          { class: "switch" },
          h("span", { class: "caption" }, "Question"),
          h("span", { class: "segments" }, usual.map(shortcut)),
        ),
        chooser("from", "From", from, { to: to.key }),
        chooser("to", "To", to, { from: from.key }),
      ),
      h("p", { class: "status", role: "status" }, summary(changes)),
      h(
        "div",
        { class: "cards" },
        card("worse", "Gets worse", changes.worse),
        card("better", "Gets better", changes.better),
        changes.other.length > 0 && card("other", "Changes without passing", changes.other),
      ),
    );
  });
  return {
    id: "compare",
    title: "Upgrade",
    note: "What changes from one setting to another, wrong answers first.",
    content,
  };
}
