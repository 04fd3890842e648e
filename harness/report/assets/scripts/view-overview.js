// The catalogue's first screen, which overview.py worked out: what to use, how each target fares, and what to run.

import { overview } from "report/data.js";
import { copyable, h, link, sentence } from "report/dom.js";
import { linkTo } from "report/state.js";
import { grouped } from "report/words.js";

const KINDS = { right: "right", wrong: "silently wrong", errors: "error", other: "neither" };

function share(tally, { runtime, cases }, exporter) {
  const kinds = Object.keys(KINDS).filter((kind) => tally[kind]);
  const title = `Of ${grouped(cases)}: ${kinds.map((kind) => `${grouped(tally[kind])} ${KINDS[kind]}`).join(", ")}`;
  const bar = kinds.map((kind) => h("i", { "data-kind": kind, style: `flex-grow: ${tally[kind]}` }));
  return h(
    "td",
    {},
    h(
      "a",
      { ...linkTo({ exporter, runtime }, "matrix"), title },
      h("span", {}, h("b", {}, grouped(tally.right)), ` of ${grouped(cases)}`),
      h("span", { class: "muted" }, `${grouped(tally.wrong)} wrong`),
      h("span", { class: "shares", "aria-hidden": "true" }, bar),
    ),
  );
}

function targetTable({ exporters, targets }) {
  const row = (target) =>
    h(
      "tr",
      {},
      h("th", { scope: "row" }, target.title, target.title !== target.runtime && [" ", h("code", {}, target.runtime)]),
      target.tallies.map((tally, at) => share(tally, target, exporters[at])),
    );
  const headings = ["Cases that are right in", ...exporters.map((name) => h("code", {}, name))];
  const shown = Object.keys(KINDS).filter((kind) => targets.some(({ tallies }) => tallies.some((one) => one[kind])));
  return [
    h(
      "table",
      {},
      h(
        "thead",
        {},
        h(
          "tr",
          {},
          headings.map((heading) => h("th", { scope: "col" }, heading)),
        ),
      ),
      h("tbody", {}, targets.map(row)),
    ),
    h(
      "p",
      { class: "kinds muted" },
      shown.map((kind) => h("span", {}, h("i", { "data-kind": kind }), KINDS[kind])),
    ),
  ];
}

export function overviewView() {
  if (!overview) return null;
  const { advice, reasons, command, project } = overview;
  const content = h(
    "div",
    { class: "overview" },
    h(
      "article",
      { class: "card advice" },
      h("h3", {}, sentence(advice)),
      h(
        "ul",
        {},
        reasons.map((reason) => h("li", {}, sentence(reason))),
      ),
    ),
    h(
      "article",
      { class: "card own" },
      h("h3", {}, "Check your own model"),
      copyable(command),
      h(
        "p",
        { class: "muted" },
        sentence("In `model.py`, write a function that returns the model and some example inputs. "),
        project ? ["See ", link(project), "."] : sentence("`torch-onnx-harness` has the command."),
      ),
    ),
    h("article", { class: "card targets" }, targetTable(overview)),
  );
  const note = "Plain exports of small models, many of them written to provoke a fault.";
  return { id: "overview", title: "Overview", note, content };
}
