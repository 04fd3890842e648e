// How the error grew while the graph and its reference each ran on their own state. Both axes are logarithmic.

import { h, svg } from "report/dom.js";

const [WIDTH, HEIGHT, MARGIN] = [360, 72, 4];
const [LOWEST, HIGHEST] = [-8, 0]; // the powers of ten that are drawn

function height(error) {
  const power = Math.min(HIGHEST, Math.max(LOWEST, Math.log10(error)));
  return MARGIN + ((HEIGHT - 2 * MARGIN) * (HIGHEST - power)) / (HIGHEST - LOWEST);
}

function curve(ends, { errors, limit, unjudged }, label) {
  const span = Math.log(ends.at(-1) / ends[0]) || 1;
  const across = (at) => MARGIN + ((WIDTH - 2 * MARGIN) * Math.log(ends[at] / ends[0])) / span;
  const dot = (error, at) => {
    const misses = limit !== null && !unjudged && error > limit;
    const title = svg("title", {}, `${error} by step ${ends[at]}`);
    return svg("circle", { cx: across(at), cy: height(error), r: 3, class: misses && "misses" }, title);
  };
  return svg(
    "svg",
    { viewBox: `0 0 ${WIDTH} ${HEIGHT}`, role: "img", "aria-label": label },
    limit !== null && svg("line", { x1: 0, x2: WIDTH, y1: height(limit), y2: height(limit) }),
    svg("polyline", { points: errors.map((error, at) => `${across(at)},${height(error)}`).join(" ") }),
    errors.map(dot),
  );
}

export function drift({ drift: found, drift_lines: [summary, ...captions] }) {
  if (!found) return null;
  const figure = (growth, at) => {
    const limit = growth.limit === null ? "" : `. The dashed line is the limit, ${(growth.limit * 100).toPrecision(2)}%`;
    const caption = h("figcaption", { class: "muted" }, captions[at], limit);
    return h("figure", { class: "distribution" }, curve(found.ends, growth, captions[at]), caption);
  };
  return { title: "As a stream", content: [h("p", {}, summary), found.growth.map(figure)] };
}
