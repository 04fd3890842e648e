// The inputs that ran beyond the examples: the one that failed, what a pass covers, and what it rests on.

import { copyable, h, sentence } from "report/dom.js";

const line = ({ source, code }) =>
  source && [h("p", {}, h("code", {}, source)), code && h("pre", { class: "source" }, code)];

export const assumption = (one) =>
  h(
    "div",
    { class: "assumption" },
    line(one),
    h("p", { class: "muted" }, sentence(one.text)),
    one.accepted && h("p", {}, h("b", {}, "Accepted: "), sentence(one.accepted)),
  );

export function failingProbe({ probes }) {
  if (!probes?.failed) return null;
  const { description, example } = probes.failed;
  const keep = example && [h("p", { class: "muted" }, "To keep it as an example:"), copyable(example)];
  return { title: "The probe that failed", content: [h("p", {}, description), line(probes.failed), keep] };
}

export function assumptions(cell) {
  return cell.assumptions.length ? { title: "The pass assumes", content: cell.assumptions.map(assumption) } : null;
}

export function coverage({ status, probes, coverage: lines }) {
  if (!probes || status !== "pass") return null;
  return { title: "The pass covers", content: [...lines, ...(probes.notes ?? [])].map((text) => h("p", {}, text)) };
}
