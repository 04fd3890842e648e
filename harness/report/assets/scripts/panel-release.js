// For a cell that fails in one release of ONNX Runtime: how to get a file for it, and which release takes this one.

import { cellLink } from "report/cell-button.js";
import { exportCommands, read } from "report/data.js";
import { copyable, h, sentence } from "report/dom.js";

const releaseName = (runtime) => `ONNX Runtime ${runtime.replace("ort@", "")}`;

const WHAT_EXPORT_DOES =
  "It looks for an exporter, opset and IR version that this release takes, and writes the file only if it passes there.";

/** The command for a model of the visitor's own. */
export function commandFor(runtime) {
  const text = `This makes a file for ${releaseName(runtime)} from the function \`net\` in your \`model.py\`.`;
  return [copyable(exportCommands[runtime]), h("p", { class: "muted" }, sentence(`${text} ${WHAT_EXPORT_DOES}`))];
}

function making({ onnx }, { command, target }) {
  const does = onnx ? "It writes the file only if it passes in this release." : WHAT_EXPORT_DOES;
  const own = target && ` Put your own model in place of \`${target}\`.`;
  return [copyable(command), h("p", { class: "muted" }, sentence(`${does} It was not run for this page.${own}`))];
}

function asItIs({ oldest_loading: loading, oldest_passing: passing }) {
  if (loading === null) return "None of the releases that were run loads this file as it is.";
  const link = (number) => cellLink(number, releaseName(read.runtime(number)));
  const start = ["Of the releases that were run, the oldest that loads this file as it is: ", link(loading)];
  if (passing === loading) return [start, ". It passes there."];
  if (passing === null) return [start, ". It passes in none of them."];
  return [start, ". The oldest in which it passes: ", link(passing), "."];
}

/** Null for a cell that has no such advice. */
export function forRelease(cell) {
  const advice = cell.for_release;
  if (!advice?.command && !advice?.refused) return null;
  const parts = [advice.command && making(cell, advice), advice.refused && h("p", {}, asItIs(advice))];
  return { title: `A file for ${releaseName(cell.runtime)}`, content: h("div", { class: "for-release" }, parts) };
}
