// Pass rate by release: a chart for each exporter, with a line for each runtime.

import { columns, counts, passed } from "report/data.js";
import { fill, h, svg } from "report/dom.js";
import { optionsOf, rows } from "report/rows.js";
import { watch } from "report/state.js";
import { grouped, percent } from "report/words.js";

const [WIDTH, HEIGHT, LEFT, RIGHT, TOP, BOTTOM] = [420, 132, 36, 18, 8, 20];
const MOST_LABELS = 7;
const STYLES = 7; // .series-N in charts.css
const SHAPES = [
  "M-1.8 0a1.8 1.8 0 1 0 3.6 0a1.8 1.8 0 1 0-3.6 0",
  "M-3-3h6v6h-6z",
  "M0-3.6l3.4 6h-6.8z",
  "M0-3.8l3.8 3.8-3.8 3.8-3.8-3.8z",
  "M0 3.6l3.4-6h-6.8z",
  "M-3-3l6 6M3-3l-6 6",
  "M-3 0a3 3 0 1 0 6 0a3 3 0 1 0-6 0",
];

const x = (column) => LEFT + 8 + (column * (WIDTH - LEFT - RIGHT - 8)) / (columns.length - 1);
const y = (share) => TOP + (1 - share) * (HEIGHT - TOP - BOTTOM);

/** For each column in which something was judged, how many cells passed of how many. */
export function tally(some) {
  const points = [];
  for (const row of some) {
    row.cells.forEach((number, column) => {
      if (!counts(number)) return;
      const point = (points[column] ??= { column, passes: 0, total: 0 });
      point.passes += passed(number);
      point.total += 1;
    });
  }
  return points;
}

export const rateText = ({ column, passes, total }) =>
  `${grouped(passes)} of ${grouped(total)} pass in torch ${columns[column].name}`;

function line({ runtime, style, points }) {
  const place = ({ column, passes, total }) => `${x(column)} ${y(passes / total)}`;
  // The line breaks where a release was not run.
  const path = points.flatMap((point) => `${points[columns[point.column].follows] ? "L" : "M"}${place(point)}`);
  const dot = (point) =>
    svg(
      "path",
      { class: "dot", d: SHAPES[style], transform: `translate(${place(point)})` },
      svg("title", {}, `${runtime}: ${rateText(point)}`),
    );
  return svg("g", { class: `series-${style}` }, svg("path", { class: "line", d: path.join("") }), points.map(dot));
}

function plot(exporter, series) {
  const step = Math.ceil(columns.length / MOST_LABELS);
  const level = (share) => [
    svg("line", { x1: LEFT, x2: WIDTH - 4, y1: y(share), y2: y(share) }),
    svg("text", { x: LEFT - 5, y: y(share) + 3, "text-anchor": "end" }, `${100 * share}%`),
  ];
  const label = ({ torch, variant }, column) =>
    (columns.length - 1 - column) % step === 0 &&
    svg("text", { x: x(column), y: HEIGHT - 4, "text-anchor": "middle" }, variant ? `${torch}*` : torch);
  const description = series.map(({ runtime, points }) => `${runtime}: ${points.flatMap(rateText).join(", ")}`);
  const attributes = {
    viewBox: `0 0 ${WIDTH} ${HEIGHT}`,
    role: "img",
    "aria-label": `${exporter}. ${description.join(". ")}`,
  };
  return svg("svg", attributes, [0, 0.5, 1].map(level), columns.map(label), series.map(line));
}

function bar({ runtime, style, points }) {
  const point = points.at(-1);
  const filled = h("i", { style: `width:${percent(point.passes, point.total)}` });
  const text = `${grouped(point.passes)} of ${grouped(point.total)}`;
  return h("p", { class: `bar series-${style}` }, h("span", {}, runtime), h("span", {}, filled), h("span", {}, text));
}

function key({ runtime, style, points }) {
  const newest = points.findLast((point) => point && !columns[point.column].variant) ?? points.at(-1);
  const symbol = svg(
    "svg",
    { viewBox: "-5 -5 10 10", class: `series-${style}` },
    svg("path", { class: "dot", d: SHAPES[style] }),
  );
  return h(
    "span",
    { class: "key", title: rateText(newest) },
    symbol,
    runtime,
    h("b", {}, percent(newest.passes, newest.total)),
  );
}

function chart(exporter, plain) {
  const series = optionsOf("runtime")
    .map((runtime, i) => {
      const points = tally(plain.filter((row) => row.exporter === exporter && row.runtime === runtime));
      return { runtime, style: i % STYLES, points };
    })
    .filter(({ points }) => points.length);
  if (!series.length) return null;
  const caption = h("figcaption", {}, h("code", {}, exporter), series.map(key));
  const drawn = new Set(series.flatMap(({ points }) => points.flatMap(({ column }) => column)));
  const where = columns.length > 1 && h("p", { class: "muted" }, `torch ${columns[[...drawn][0]].name} only`);
  return h("figure", { class: "card" }, caption, drawn.size > 1 ? plot(exporter, series) : [series.map(bar), where]);
}

export function ratesView() {
  if (!rows.some((row) => row.type === "ONNX" && row.cells.some(counts))) return null;
  const [note, charts] = [h("span"), h("div", { class: "charts" })];
  watch(["opset"], (values) => {
    const opset = optionsOf("opset").includes(values.opset) ? values.opset : null;
    const plain = rows.filter((row) => row.type === "ONNX" && (!opset || row.opset === opset));
    const variants = columns.length > 1 && columns.some(({ variant }) => variant) ? " * marks a variant." : "";
    fill(note, `Export type ONNX, ${opset ? `opset ${opset}` : "every opset that was run"}.${variants}`);
    fill(
      charts,
      optionsOf("exporter").map((exporter) => chart(exporter, plain)),
    );
  });
  return { id: "rates", title: "Pass rate", note, content: charts };
}
