// What happened to a cell, and why that was expected.

import { environments } from "report/data.js";
import { facts, h, link, sentence } from "report/dom.js";
import { LOOKS, MODES } from "report/looks.js";

const STAGES = {
  environment: "preparing the environment",
  eager: "running the model in PyTorch",
  export: "exporting",
  load: "loading the graph in the runtime",
  run: "running the graph",
  compare: "comparing the answers",
};

function modeText({ mode, environments: keys }) {
  const byDesign = mode === "needless_aten" && environments[keys[0]]?.caffe2;
  return `${MODES[mode].label}. ${MODES[mode].meaning}${byDesign ? " This is a Caffe2 build, which does so by design." : ""}`;
}

function opsetText({ opset, opset_requested: requested, other_opset: isOther }) {
  return isOther ? `${opset} was written, not ${requested}. This cell is no evidence for opset ${requested}.` : opset;
}

/** An entry of a user's own model gives the reason to accept a failure, and one of a catalogue gives its cause. */
const isAccepted = ({ record, works }) => Boolean(record) && !record.catalogue && !works;

export function cause(cell) {
  return {
    title: "What happened",
    content: [
      h("p", {}, LOOKS[cell.status].meaning),
      cell.detail && h("pre", { class: "detail" }, cell.detail),
      facts([
        ["Sample", cell.sample && h("code", {}, cell.sample.call)],
        ["File", cell.onnx && h("code", {}, cell.onnx)],
        ["Paired", cell.binding.length > 0 && cell.binding.map((text) => h("div", {}, text))],
        ["Loss", cell.loss_lines.length > 0 && cell.loss_lines.map((text) => h("div", {}, text))],
        ["While", STAGES[cell.stage]],
        [isAccepted(cell) ? "Accepted" : "Cause", cell.known && sentence(cell.known.reason)],
        ["Unexpected", cell.surprise],
        ["Not judged", cell.unjudged],
        ["Upstream", cell.known?.link && link(cell.known.link)],
        ["Case’s origin", cell.record?.link && link(cell.record.link)],
        ["Mode", cell.mode && modeText(cell)],
        ["Opset", opsetText(cell)],
        ["Warnings", cell.warnings.length > 0 && cell.warnings.map((warning) => h("div", {}, warning))],
      ]),
    ],
  };
}
