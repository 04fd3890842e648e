// Changes that were run in place of this cell and passed, with the code that was executed.

import { copyable, h, sentence } from "report/dom.js";
import { assumption } from "report/panel-probes.js";

function workaround({ summary, call, command, assumptions = [] }) {
  const capitalised = summary[0].toUpperCase() + summary.slice(1);
  const assumed = assumptions.length > 0 && [h("p", {}, "Its pass assumes:"), assumptions.map(assumption)];
  const code = [call, command].filter(Boolean).map(copyable);
  return h("div", { class: "workaround" }, h("p", {}, `${capitalised}.`), code, assumed);
}

export function workarounds(cell) {
  const suggestion = cell.suggestion && h("p", {}, sentence(`Not run: ${cell.suggestion}.`));
  if (!cell.workarounds.length) return suggestion ? { title: "The usual cure", content: suggestion } : null;
  const note = `Run in ${cell.runtime} and compared with the unchanged model. The code takes \`model\` and its first \`example\`.`;
  return {
    title: "What to do instead",
    content: [h("p", { class: "muted" }, sentence(note)), cell.workarounds.map(workaround)],
  };
}
