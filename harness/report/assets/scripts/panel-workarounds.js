// Changes that were run in place of this cell and passed, with the code that was executed.

import { copyable, h, sentence } from "report/dom.js";
import { assumption } from "report/panel-probes.js";

function workaround({ summary, call, command, assumptions = [] }) {
  const capitalised = summary[0].toUpperCase() + summary.slice(1);
  const assumed = assumptions.length > 0 && [h("p", {}, "Its pass assumes:"), assumptions.map(assumption)];
  const code = [call, command].filter(Boolean).map(copyable);
  return h("div", { class: "workaround" }, h("p", {}, `${capitalised}.`), code, assumed);
}

const TAKES = "The code takes `model` and its first `example`.";

function section(title, note, fixes) {
  return { title, content: [h("p", { class: "muted" }, sentence(`${note} ${TAKES}`)), fixes.map(workaround)] };
}

export function workarounds({ workarounds: own, proven_in_ort: borrowed, runtime, suggestion }) {
  if (own.length) return section("What to do instead", `Run in ${runtime} and compared with the unchanged model.`, own);
  if (borrowed.length) {
    const note = `The same graph fails in the same way in ort. This was proven there, and was not run in ${runtime}.`;
    return section("What mends it in ort", note, borrowed);
  }
  return suggestion ? { title: "The usual cure", content: h("p", {}, sentence(`Not run: ${suggestion}.`)) } : null;
}
