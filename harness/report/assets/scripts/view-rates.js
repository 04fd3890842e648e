// Pass rate by release: a chart for each exporter, with a line for each runtime.

import { orAll } from "report/answer.js";
import { columns, counts, read } from "report/data.js";
import { fill, h, svg } from "report/dom.js";
import { byRuntime } from "report/lanes.js";
import { isArchitecture, isExtra, isOrtRelease, optionsOf, rows } from "report/rows.js";
import { watch } from "report/state.js";
import { grouped, percent } from "report/words.js";

const [WIDTH, HEIGHT, LEFT, RIGHT, TOP, BOTTOM] = [420, 132, 36, 18, 8, 20];
const MOST_LABELS = 7;
const COLORS = 12; // .series-N in charts.css
const SHAPES = [
  "M-1.8 0a1.8 1.8 0 1 0 3.6 0a1.8 1.8 0 1 0-3.6 0",
  "M-3-3h6v6h-6z",
  "M0-3.6l3.4 6h-6.8z",
  "M0-3.8l3.8 3.8-3.8 3.8-3.8-3.8z",
  "M0 3.6l3.4-6h-6.8z",
  "M-3-3l6 6M3-3l-6 6",
  "M-3 0a3 3 0 1 0 6 0a3 3 0 1 0-6 0",
  "M-3.8 0h7.6M0-3.8v7.6",
  "M-3.6 0l6-3.4v6.8z",
  "M3.6 0l-6-3.4v6.8z",
  "M-3-3h6l-6 6h6z",
  "M-3-3v6l6-6v6z",
  "M0-4l1.1 2.9 2.9 1.1-2.9 1.1-1.1 2.9-1.1-2.9-2.9-1.1 2.9-1.1z",
  "M0 0v4M0 0l-3.5-2.6M0 0l3.5-2.6",
  "M-3.6 2a3.6 4.4 0 0 1 7.2 0z",
  "M-3.4-3h6.8M0-3v6.6",
  "M-3-3.4v6.4h6.4",
];

/** A runtime's place here gives it one shape and one color, in every chart and under every switch. */
const RUNTIMES = optionsOf("runtime")
  .filter((runtime) => !isOrtRelease(runtime))
  .sort(byRuntime);

/** The first two have the long lines, and share their colors with no other. */
function styleOf(at) {
  const color = at < 2 ? at : 2 + ((at - 2) % (COLORS - 2));
  return { shape: SHAPES[at % SHAPES.length], color: `series-${color}` };
}

/** A variant is no step in time, so it is on the axis only if there is nothing else. */
const AXIS = [...columns.keys()].filter((at) => !columns[at].variant || columns.every(({ variant }) => variant));

const x = (column) => LEFT + 8 + (AXIS.indexOf(column) * (WIDTH - LEFT - RIGHT - 8)) / (AXIS.length - 1);
const y = (share) => TOP + (1 - share) * (HEIGHT - TOP - BOTTOM);

/** For each column in which something was judged, how many cells passed as asked, of how many. */
export function tally(some, isWanted = () => true) {
  const points = [];
  for (const row of some) {
    row.cells.forEach((number, column) => {
      if (!counts(number) || !isWanted(column)) return;
      const point = (points[column] ??= { column, passes: 0, total: 0 });
      point.passes += read.works(number);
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
      { class: "dot", d: style.shape, transform: `translate(${place(point)})` },
      svg("title", {}, `${runtime}: ${rateText(point)}`),
    );
  return svg("g", { class: style.color }, svg("path", { class: "line", d: path.join("") }), points.map(dot));
}

function plot(exporter, series) {
  const step = Math.ceil(AXIS.length / MOST_LABELS);
  const level = (share) => [
    svg("line", { x1: LEFT, x2: WIDTH - 4, y1: y(share), y2: y(share) }),
    svg("text", { x: LEFT - 5, y: y(share) + 3, "text-anchor": "end" }, `${100 * share}%`),
  ];
  const label = (column, at) =>
    (AXIS.length - 1 - at) % step === 0 &&
    svg("text", { x: x(column), y: HEIGHT - 4, "text-anchor": "middle" }, columns[column].torch);
  const description = series.map(({ runtime, points }) => `${runtime}: ${points.flatMap(rateText).join(", ")}`);
  const attributes = {
    viewBox: `0 0 ${WIDTH} ${HEIGHT}`,
    role: "img",
    "aria-label": `${exporter}. ${description.join(". ")}`,
  };
  return svg("svg", attributes, [0, 0.5, 1].map(level), AXIS.map(label), series.map(line));
}

function bar({ runtime, style, points }) {
  const point = points.at(-1);
  const filled = h("i", { style: `width:${percent(point.passes, point.total)}` });
  const text = `${grouped(point.passes)} of ${grouped(point.total)}`;
  return h("p", { class: `bar ${style.color}` }, h("span", {}, runtime), h("span", {}, filled), h("span", {}, text));
}

function key({ runtime, style, points }) {
  const newest = points.at(-1);
  const symbol = svg(
    "svg",
    { viewBox: "-5 -5 10 10", class: style.color },
    svg("path", { class: "dot", d: style.shape }),
  );
  return h(
    "span",
    { class: "key", title: rateText(newest) },
    symbol,
    runtime,
    h("b", {}, percent(newest.passes, newest.total)),
    h("span", { class: "muted" }, `in ${columns[newest.column].name}`),
  );
}

function chart(exporter, plain) {
  const own = plain.filter((row) => row.exporter === exporter);
  const isOnAxis = own.some((row) => AXIS.some((column) => column in row.cells));
  const series = RUNTIMES.map((runtime, at) => {
    const its = own.filter((row) => row.runtime === runtime);
    return { runtime, style: styleOf(at), points: tally(its, (column) => !isOnAxis || AXIS.includes(column)) };
  }).filter(({ points }) => points.length);
  if (!series.length) return null;
  const caption = h("figcaption", {}, h("code", {}, exporter), series.map(key));
  const drawn = new Set(series.flatMap(({ points }) => points.flatMap(({ column }) => column)));
  return h("figure", { class: "card" }, caption, isOnAxis && drawn.size > 1 ? plot(exporter, series) : series.map(bar));
}

export function ratesView() {
  const own = orAll(rows, (row) => !isExtra(row));
  const rated = own.filter((row) => row.type === "ONNX" && !isOrtRelease(row.runtime) && !isArchitecture(row));
  if (!rated.some((row) => row.cells.some(counts))) return null;
  const [note, charts] = [h("span"), h("div", { class: "charts" })];
  watch(["opset"], (values) => {
    const opset = optionsOf("opset").includes(values.opset) ? values.opset : null;
    const plain = rated.filter((row) => !opset || row.opset === opset);
    fill(note, `Export type ONNX, ${opset ? `opset ${opset}` : "every opset that was run"}.`);
    fill(
      charts,
      optionsOf("exporter").map((exporter) => chart(exporter, plain)),
    );
  });
  return { id: "rates", title: "Pass rate", note, content: charts };
}
