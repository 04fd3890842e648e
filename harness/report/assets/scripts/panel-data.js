// What a data set showed: the distribution of each figure over its inputs, and the worst of them.

import { h, svg } from "report/dom.js";
import { counted } from "report/words.js";

const [WIDTH, HEIGHT] = [360, 56];

function histogram({ bins, lowest, highest, minimum }, label) {
  const [tallest, width, step] = [Math.max(...bins), WIDTH / bins.length, (highest - lowest) / bins.length];
  const bar = (count, at) => {
    const height = Math.max(2, (HEIGHT * count) / tallest); // a lone outlier must show
    const misses = minimum !== null && lowest + at * step < minimum;
    const place = { x: at * width, y: HEIGHT - height, width: width - 1, height };
    return count > 0 && svg("rect", { ...place, class: misses && "misses" }, svg("title", {}, counted(count, "input")));
  };
  const x = minimum > lowest && minimum <= highest && (WIDTH * (minimum - lowest)) / (highest - lowest);
  const threshold = minimum !== null && x !== false && svg("line", { x1: x, x2: x, y1: 0, y2: HEIGHT });
  return svg("svg", { viewBox: `0 0 ${WIDTH} ${HEIGHT}`, role: "img", "aria-label": label }, bins.map(bar), threshold);
}

export function dataSet({ data, data_lines: lines, distribution_lines: captions }) {
  if (!data) return null;
  const figure = (found, at) => {
    const asked = found.minimum === null ? "" : `. At least ${found.minimum} was asked for`;
    const caption = h("figcaption", { class: "muted" }, captions[at], asked);
    return h("figure", { class: "distribution" }, histogram(found, captions[at]), caption);
  };
  const worst = ({ name, detail, file }) =>
    h("li", {}, h("code", {}, name), `, ${detail}`, file && [". Saved as ", h("code", {}, file)]);
  return {
    title: "Over the inputs",
    content: [
      lines.map((text) => h("p", {}, text)),
      data.distributions.map(figure),
      data.worst.length > 0 && [h("p", {}, "The worst inputs:"), h("ol", { class: "worst-inputs" }, data.worst.map(worst))],
    ],
  };
}
