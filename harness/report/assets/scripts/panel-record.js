// What is needed to repeat a cell: the command, the graph's operators, the source and the versions.

import { environments } from "report/data.js";
import { copyable, facts, h } from "report/dom.js";
import { byName, counted } from "report/words.js";

const MAIN_PACKAGES = /^(torch|onnx|apache-tvm|numpy|protobuf)/;

export function rerun(cell) {
  const command = [cell.rerun_case, cell.rerun_settings, cell.rerun_extras].filter(Boolean).join(" ");
  const isLocal = cell.variant?.split(", ").includes("local");
  const note =
    isLocal &&
    h(
      "p",
      { class: "muted" },
      "It ran in an existing interpreter. To use that one, replace --torch with --python PATH.",
    );
  return { title: "Run it again", content: [copyable(command), note] };
}

export function operators(cell) {
  const nodes = { ...Object.fromEntries(cell.aten_ops.map((name) => [`aten::${name}`, null])), ...cell.operators };
  const isAten = (name) => name.startsWith("aten::");
  const names = Object.keys(nodes).sort((a, b) => isAten(b) - isAten(a) || byName(a, b));
  if (!names.length) return null;
  const item = (name) =>
    h(
      "li",
      { class: isAten(name) && "aten" },
      isAten(name) && h("b", {}, "ATen"),
      name.replace(/^aten::/, ""),
      nodes[name] > 1 && h("span", { class: "muted" }, `×${nodes[name]}`),
    );
  return { title: "Operators in the graph", content: h("ul", { class: "tags" }, names.map(item)) };
}

export function source({ record, file, call }) {
  if (!record?.source && !call) return null;
  const block = (caption, text) => [h("p", { class: "muted" }, caption), h("pre", { class: "source" }, text)];
  return {
    title: "Source",
    content: [record?.source && block(`${file}:${record.line}`, record.source), call && block("The export call", call)],
  };
}

function environment({ python, platform, packages, requirements = [] }) {
  const item = (name) => h("li", {}, `${name} ${packages[name]}`);
  const isMain = (name) => MAIN_PACKAGES.test(name) || requirements.some((each) => each.startsWith(name));
  const others = Object.keys(packages).filter((name) => !isMain(name));
  const summary = h("summary", {}, `Python ${python}, ${platform}, ${counted(others.length, "other package")}`);
  return [
    h("ul", { class: "tags" }, Object.keys(packages).filter(isMain).map(item)),
    h("details", {}, summary, h("ul", { class: "tags" }, others.map(item))),
  ];
}

export function versions(cell) {
  const pairs = cell.environments.map((key, i) => [
    i ? "Run with" : "Exported with",
    environments[key] && environment(environments[key]),
  ]);
  if (cell.device) pairs.push(["Run on", cell.device]);
  return pairs.length ? { title: "Versions", content: facts(pairs) } : null;
}
