// What `harness explain` found: whose fault a cell is, where the error enters, and the script to file.

import { copyable, facts, h } from "report/dom.js";
import { PARTIES } from "report/looks.js";
import { counted } from "report/words.js";

const MOST_OPEN = 5;

const code = (text) => text && h("code", {}, text);
const lines = (texts = []) => texts.length > 0 && texts.map((text) => h("div", {}, text));

export function blame({ blame: verdict, explanation }) {
  if (!verdict) return null;
  const pairs = [
    ["Party", PARTIES[verdict.party]],
    ["Because", explanation?.reason],
    ["First bad node", code(verdict.node)],
    ["Source", code(verdict.source)],
    ["Evidence", lines(explanation?.evidence)],
    ["Notes", lines(explanation?.notes)],
  ];
  return { title: "Whose fault", content: facts(pairs) };
}

function place({ operations, node_name: node, source, code: text, module, detail }) {
  return [
    h("p", {}, code(source ?? "an unknown line"), " ", operations.join(" + ")),
    text && h("pre", { class: "source" }, text),
    h("p", { class: "muted" }, [module && `in ${module}`, node && `node ${node}`, detail].filter(Boolean).join(" · ")),
  ];
}

export function places({ explanation }) {
  const all = explanation?.places ?? [];
  if (!all.length) return null;
  const rest = all.slice(MOST_OPEN);
  const more =
    rest.length > 0 && h("details", {}, h("summary", {}, counted(rest.length, "more place")), rest.map(place));
  return { title: "Where the error enters", content: [all.slice(0, MOST_OPEN).map(place), more] };
}

export function repro({ explanation }) {
  if (!explanation?.repro) return null;
  const { path, text } = explanation.repro;
  const note = [code(path), " needs nothing of the harness. It was run, and fails in the same way."];
  const script = text && h("details", {}, h("summary", {}, "The script"), copyable(text));
  return { title: "Ready to file", content: [h("p", {}, note), script] };
}
