// How each outcome is drawn and named. Each has a glyph of its own, so colour is never the only sign.

import { columns, read } from "report/data.js";
import { h } from "report/dom.js";

const look = (glyph, tone, label, meaning) => ({ glyph, tone, label, meaning });

export const LOOKS = {
  pass: look("✓", "good", "Pass", "Every output of every example matches PyTorch."),
  mismatch: look("≠", "silent", "Wrong answer", "It ran without complaint, and gave another answer than PyTorch."),
  crash: look("↯", "bad", "Crash", "The process died or met its memory cap."),
  timeout: look("∞", "bad", "Timeout", "It passed its deadline."),
  export_error: look("✕", "bad", "Export error", "The exporter raised an error."),
  unsupported: look("⊘", "lacking", "Unsupported", "The runtime lacks an operator, dtype, opset or IR version."),
  invalid_graph: look("‼", "bad", "Invalid graph", "The runtime refuses the graph, and so does ONNX’s checker."),
  runtime_error: look("!", "bad", "Runtime error", "The runtime could not load or run the graph."),
  broken_mode: look("△", "doubt", "Mode not honoured", "The answer is right, but the export type broke its promise."),
  other_opset: look("↷", "doubt", "Other opset", "The answer is right, but not at the opset that was asked for."),
  inconclusive: look("?", "neutral", "Inconclusive", "The structure matches, but the values cannot be judged."),
  harness_error: look(
    "⚙",
    "ours",
    "Harness error",
    "The harness itself failed. This says nothing about compatibility.",
  ),
  not_applicable: look(
    "–",
    "blank",
    "Not applicable",
    "This release has no such exporter, export type or opset, or is too old for the case; or a sweep has no sample to run.",
  ),
  not_run: look("·", "blank", "Not run", "Nothing is known."),
};

export const MODES = {
  honoured: look("✓", "good", "honoured", "The graph is what the export type promises."),
  ignored: look("△", "doubt", "ignored", "The export type did not leave the nodes that it promises."),
  needless_aten: look("+", "lacking", "needless ATen", "ATen nodes were left, though plain ONNX exports this case."),
  leaked: look("!", "bad", "leaked", "Plain ONNX left a node outside the standard domains."),
};

export const PARTIES = {
  exporter: "The exporter",
  optimizer: "The runtime’s optimizer",
  runtime: "The runtime",
  model: "The model’s own code",
  unknown: "Unknown: the evidence does not settle it",
};

export function lacksExporter(column, exporter) {
  const { exporters } = columns[column];
  return exporters.length > 0 && !exporters.includes(exporter);
}

/** The key in LOOKS for a row in one column. */
export function outcome(row, column) {
  const number = row.cells[column];
  if (number === undefined) return lacksExporter(column, row.exporter) ? "not_applicable" : "not_run";
  const status = read.status(number);
  if (status !== "pass" || read.works(number)) return status;
  return read.other_opset(number) ? "other_opset" : "broken_mode";
}

export const mark = ({ glyph, tone }) => h("span", { class: `mark ${tone}`, "aria-hidden": "true" }, glyph);

export const legendOf = (looks) =>
  h(
    "div",
    { class: "legend" },
    looks.map((look) => h("span", { title: look.meaning }, mark(look), look.label)),
  );
