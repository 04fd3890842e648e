// Expected and actual values, and a picture of where they differ.

import { facts, h, svg } from "report/dom.js";
import { grouped } from "report/words.js";

const PATCH = 14;

function indexAt(position, shape) {
  return shape.map((size, axis) => Math.floor(position / shape.slice(axis + 1).reduce((a, b) => a * b, 1)) % size);
}

function values({ shape, index, window_start: start, expected_window: expected, actual_window: actual }) {
  const row = (value, i) => {
    const at = indexAt(start + i, shape).join(", ");
    const cells = [`[${at}]`, value, actual[i]].map((text) => h("td", {}, text));
    return h("tr", { class: at === index.join(", ") && "worst" }, cells);
  };
  const head = h(
    "tr",
    {},
    ["Element", "Expected", "Actual"].map((title) => h("th", { scope: "col" }, title)),
  );
  return h("table", { class: "values" }, h("thead", {}, head), h("tbody", {}, expected.map(row)));
}

function picture({ picture: lines }) {
  const patch = (digit, x, y) => {
    const paint = digit === "0" ? { class: "right" } : { class: "wrong", "fill-opacity": 0.35 + (0.65 * digit) / 9 };
    return svg("rect", { x: x * PATCH, y: y * PATCH, width: PATCH - 1, height: PATCH - 1, rx: 2, ...paint });
  };
  const [width, height] = [lines[0].length * PATCH, lines.length * PATCH];
  const attributes = {
    viewBox: `0 0 ${width} ${height}`,
    width,
    role: "img",
    "aria-label": "Where the output differs",
  };
  return h(
    "figure",
    { class: "picture" },
    svg(
      "svg",
      attributes,
      lines.map((line, y) => [...line].map((digit, x) => patch(digit, x, y))),
    ),
    h(
      "figcaption",
      {},
      "The output as rows of its last axis. A filled patch has wrong elements: the stronger, the more.",
    ),
  );
}

export function difference({ difference: found, probes }) {
  if (!found) return null;
  const size = found.shape.reduce((a, b) => a * b, 1);
  const input = probes?.failed && found.example > probes.examples ? "the probe" : `example ${found.example}`;
  return {
    title: "Where it differs",
    content: [
      facts([
        ["Output", `${found.output} of ${input}, ${found.dtype}[${found.shape.join(", ")}]`],
        ["Wrong", `${grouped(found.wrong)} of ${grouped(size)} elements`],
        ["Worst", `${found.actual} where PyTorch gives ${found.expected}, at [${found.index.join(", ")}]`],
        ["Tolerance", found.tolerance],
      ]),
      found.picture.length > 0 && picture(found),
      found.expected_window.length > 0 && values(found),
    ],
  };
}
