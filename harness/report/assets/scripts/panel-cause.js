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
  compare: "comparing with PyTorch",
};

function modeText({ mode, environments: keys }) {
  const byDesign = mode === "needless_aten" && environments[keys[0]]?.caffe2;
  return `${MODES[mode].label}. ${MODES[mode].meaning}${byDesign ? " This is a Caffe2 build, which does so by design." : ""}`;
}

function opsetText({ opset, opset_requested: requested, other_opset: isOther }) {
  return isOther ? `${opset} was written, not ${requested}. This cell is no evidence for opset ${requested}.` : opset;
}

function channelsText({ axis, runs, whole_snr: whole }) {
  const names = runs.map(([first, last]) => (first === last ? first : `${first} to ${last}`)).join(", ");
  return ` at ${names} of axis ${axis} (${whole.toFixed(1)} dB over all channels)`;
}

function loss({ output, snr, largest_error: largest, top1, channels }) {
  const ratio = `${snr.toFixed(1)} dB${channels ? channelsText(channels) : ""}`;
  const agreement = top1 === null ? "" : `, top-1 agreement ${(100 * top1).toFixed(1)}%`;
  return h("div", {}, `${output}: ${ratio}, largest error ${largest.toPrecision(3)}${agreement}`);
}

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
        ["Loss", cell.losses.length > 0 && cell.losses.map(loss)],
        ["While", STAGES[cell.stage]],
        ["Cause", cell.known && sentence(cell.known.reason)],
        ["Upstream", cell.known?.link && link(cell.known.link)],
        ["Case’s origin", cell.record?.link && link(cell.record.link)],
        ["Mode", cell.mode && modeText(cell)],
        ["Opset", opsetText(cell)],
        ["Warnings", cell.warnings.length > 0 && cell.warnings.map((warning) => h("div", {}, warning))],
      ]),
    ],
  };
}
