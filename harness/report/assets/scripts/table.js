// A table with a column for each release: its header, its scrolling and its arrow keys.

import { columns } from "report/data.js";
import { fill, h } from "report/dom.js";

const STOPS = "td > button, td > a";
const MOST_WIDE_COLUMNS = 14;

export function releaseHeading(column) {
  const { torch, variant, name, missing } = columns[column];
  const [, minor, patch] = torch.match(/^(\d+(?:\.\d+)?|)(.*)$/);
  const aside = missing ? "missing" : variant;
  const title = missing ? `No results arrived for torch ${name}` : `torch ${name}`;
  return h(
    "th",
    { scope: "col", class: `release${missing ? " missing" : ""}`, title },
    minor,
    h("span", {}, patch),
    aside && h("small", {}, aside),
  );
}

function neighbour(stop, key) {
  const row = stop.closest("tr");
  const across = [...row.querySelectorAll(STOPS)];
  const at = across.indexOf(stop);
  const sideways = { ArrowLeft: at - 1, ArrowRight: at + 1, Home: 0, End: across.length - 1 };
  if (key in sideways) return across[sideways[key]];
  const step = { ArrowUp: -1, ArrowDown: 1 }[key];
  const { rows } = row.closest("table");
  const distance = (other) => Math.abs(other.parentNode.cellIndex - stop.parentNode.cellIndex);
  for (let index = row.rowIndex + step; rows[index]; index += step) {
    const stops = [...rows[index].querySelectorAll(STOPS)];
    if (stops.length) return stops.sort((a, b) => distance(a) - distance(b))[0];
  }
  return null;
}

/** The whole table is one stop of the Tab key, and arrows move within it. */
export function setTabStop(table, stop = table.querySelector(STOPS)) {
  table.querySelector("[tabindex='0']")?.setAttribute("tabindex", "-1");
  stop?.setAttribute("tabindex", "0");
}

/** `setHeadings` gives the table its columns between the first and the last. */
export function markTable(label, before, after) {
  const title = (text) => h("th", { scope: "col" }, text);
  const [head, body] = [h("tr"), h("tbody")];
  const table = h("table", { class: "releases", "aria-label": label }, h("thead", {}, head), body);
  function setHeadings(headings) {
    fill(head, title(before), headings, title(after));
    table.classList.toggle("dense", headings.length > MOST_WIDE_COLUMNS);
    table.style.setProperty("--columns", headings.length);
  }
  table.addEventListener("focusin", ({ target }) => target.matches(STOPS) && setTabStop(table, target));
  table.addEventListener("keydown", (event) => {
    const next = event.target.matches(STOPS) && !event.altKey && !event.metaKey && neighbour(event.target, event.key);
    if (!next) return;
    event.preventDefault();
    next.focus();
  });
  // A header sticks to the window only outside a scrolling box. So the box scrolls only when it must, and the header
  // is then told how far the box has gone under the toolbar.
  const box = h("div", { class: "card table" }, table);
  function follow() {
    if (box.classList.contains("scrolls")) head.style.setProperty("--gone", `${-box.getBoundingClientRect().top}px`);
  }
  function fit() {
    box.classList.toggle("scrolls", table.offsetWidth > box.clientWidth + 1);
    follow();
  }
  const observer = new ResizeObserver(() => requestAnimationFrame(fit));
  for (const element of [box, table, document.body]) observer.observe(element);
  addEventListener("scroll", follow, { passive: true });
  return { box, table, body, setHeadings };
}

/** A table with a column for each lane. On a phone its rows become blocks, so that every lane is in sight. */
export function laneTable(label, before, lanes) {
  const made = markTable(label, before, "Outcome");
  made.setHeadings(lanes.map((lane) => h("th", { scope: "col", class: "lane" }, lane)));
  made.table.classList.add("lanes");
  made.table.classList.remove("dense");
  made.table.style.setProperty("--lines", Math.ceil(lanes.length / 2));
  return made;
}

/** A cell of such a table. It names its lane where the table's header is not shown. */
export const laneCell = (lane, ...content) => h("td", { "data-lane": lane }, content);

/** A case's name, which may break before its parameters and between them. */
export function caseName(text, kind = "name") {
  const [, name, parameters] = text.match(/^([^[]*)(.*)$/s);
  const breakable = (part) => part.split(/(?<=[,_.])/).flatMap((piece) => [piece, h("wbr")]);
  return h("span", { class: kind }, breakable(name), h("span", { class: "muted" }, breakable(parameters)));
}
