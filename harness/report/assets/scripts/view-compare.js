// From one torch, exporter and runtime to another: what gets worse, and what gets better.

import { buttonOf } from "report/cell-button.js";
import { cellsWhere, columns, counts, failed, newestFirst, read } from "report/data.js";
import { fill, h, sentence } from "report/dom.js";
import { fix } from "report/finding.js";
import { isOrtRelease, rowOf } from "report/rows.js";
import { update, watch } from "report/state.js";
import { byName, counted, grouped } from "report/words.js";

const BATCH = 8;
const PARTS = { torch: "torch", exporter: "Exporter", runtime: "Runtime" };

/** A side is one torch, exporter and runtime, with its judged cells under plain ONNX. */
const sides = [
  ...Map.groupBy(
    cellsWhere((number) => counts(number) && read.export_type(number) === "ONNX"),
    (number) => [columns[read.column(number)].name, read.exporter(number), read.runtime(number)].join("|"),
  ),
]
  .map(([key, numbers]) => {
    const [first] = numbers;
    const column = read.column(first);
    return {
      key,
      numbers,
      column,
      torch: columns[column].name,
      exporter: read.exporter(first),
      runtime: read.runtime(first),
    };
  })
  .sort(
    (a, b) =>
      newestFirst.indexOf(a.column) - newestFirst.indexOf(b.column) ||
      (b.runtime === "ort") - (a.runtime === "ort") ||
      (b.runtime === "tvm") - (a.runtime === "tvm") ||
      byName(b.runtime, a.runtime) ||
      byName(a.exporter, b.exporter),
  );

export const sideAt = (key) => sides.find((side) => side.key === key);

/** The first side that differs from this one in one part alone, and passes the test. */
const beside = (side, part, test = () => true) =>
  sides.find(
    (other) => Object.keys(PARTS).every((each) => (other[each] === side[each]) !== (each === part)) && test(other),
  );

/** The usual questions, as [label, from, to], where the results can answer them. */
function questions() {
  const ort = sides.find(({ runtime }) => isOrtRelease(runtime));
  const upgraded = sides.find((side) => beside(side, "torch"));
  const [first] = sides;
  return [
    upgraded && ["Upgrade torch", beside(upgraded, "torch"), upgraded],
    ["Change exporter", beside(first, "exporter"), first],
    ort && ["Upgrade ONNX Runtime", beside(ort, "runtime", ({ runtime }) => isOrtRelease(runtime)), ort],
    ["Two runtimes", first, beside(first, "runtime", ({ runtime }) => !isOrtRelease(runtime))],
  ].filter((question) => question?.every(Boolean));
}

/** A wrong answer is worse than an error, since nobody notices it. */
const harm = (number) => (read.status(number) === "mismatch" ? 3 : failed(number) ? 2 : read.works(number) ? 0 : 1);

function compared(from, to) {
  const identity = (number) => `${rowOf[number].caseKey}|${rowOf[number].opset}`;
  const before = new Map(from.numbers.map((number) => [identity(number), number]));
  const pairs = to.numbers.map((number) => [before.get(identity(number)), number]).filter(([old]) => old !== undefined);
  const isSweptOnBoth = pairs.some(([old]) => read.swept(old));
  const comparable = [...from.numbers, ...to.numbers].filter((number) => isSweptOnBoth || !read.swept(number));
  const order = (side) => (a, b) => harm(b[side]) - harm(a[side]) || read.swept(a[side]) - read.swept(b[side]);
  return {
    worse: pairs.filter(([old, now]) => harm(now) > harm(old)).sort(order(1)),
    better: pairs.filter(([old, now]) => harm(now) < harm(old)).sort(order(0)),
    stillWrong: pairs.filter((pair) => pair.every((number) => read.status(number) === "mismatch")).length,
    shared: pairs.length,
    unshared: comparable.length - 2 * pairs.length,
  };
}

function change([old, now]) {
  const bad = harm(now) > harm(old) ? now : old;
  const { opset } = rowOf[now];
  const name = [h("code", {}, read.sample(now)?.call ?? read.case(now)), opset !== "default" && ` at opset ${opset}`];
  const why = read.known(bad) ? sentence(read.known(bad).reason) : read.detail(bad);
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

/** Three lists that choose a side. Where the choice has no results, the most similar side that has is taken. */
function chooser(key, label, side, other) {
  function list([part, caption]) {
    function onchange({ target }) {
      const likeness = (one) => Object.keys(PARTS).filter((each) => one[each] === side[each]).length;
      const [best] = sides.filter((one) => one[part] === target.value).sort((a, b) => likeness(b) - likeness(a));
      update({ ...other, [key]: best.key });
    }
    const values = [...new Set(sides.map((one) => one[part]))];
    const options = values.map((value) => h("option", { value, selected: value === side[part] }, value));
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

function summary({ worse, better, stillWrong, shared, unshared }) {
  const wrong = worse.filter(([, now]) => read.status(now) === "mismatch").length;
  const rest = unshared ? ` Not compared, since only one side ran them: ${grouped(unshared)}.` : "";
  const changes = `${grouped(worse.length)} worse, with ${counted(wrong, "new wrong answer")}, and ${grouped(better.length)} better`;
  return `Of ${counted(shared, "case")} that both sides ran: ${changes}. Wrong on both sides: ${grouped(stillWrong)}.${rest}`;
}

export function compareView() {
  const usual = sides.length > 1 ? questions() : [];
  if (!usual.length) return null;
  const content = h("div");
  watch(["from", "to"], (values) => {
    const focused = document.activeElement.id;
    const [from, to] = [sideAt(values.from) ?? usual[0][1], sideAt(values.to) ?? usual[0][2]];
    const shortcut = ([label, one, other], at) => {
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
      ),
    );
    if (focused) document.getElementById(focused)?.focus({ preventScroll: true });
  });
  return {
    id: "compare",
    title: "Upgrade",
    note: "What changes from one setting to another, wrong answers first.",
    content,
  };
}
