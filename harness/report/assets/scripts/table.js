// A table with a column for each torch release: its header, its scrolling and its arrow keys.

import { columns } from "report/data.js";
import { h } from "report/dom.js";

const STOPS = "td > button, td > a";
const MOST_WIDE_COLUMNS = 14;

function heading({ torch, variant, name, missing }) {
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

export const releaseTable = (label, before, after) => markTable(label, before, columns.map(heading), after);

/** The same with any headings. */
export function markTable(label, before, headings, after) {
  const title = (text) => h("th", { scope: "col" }, text);
  const body = h("tbody");
  const head = h("thead", {}, h("tr", {}, title(before), headings, title(after)));
  const kind = headings.length > MOST_WIDE_COLUMNS ? "releases dense" : "releases";
  const table = h("table", { class: kind, style: `--columns: ${headings.length}`, "aria-label": label }, head, body);
  table.addEventListener("focusin", ({ target }) => target.matches(STOPS) && setTabStop(table, target));
  table.addEventListener("keydown", (event) => {
    const next = event.target.matches(STOPS) && !event.altKey && !event.metaKey && neighbour(event.target, event.key);
    if (!next) return;
    event.preventDefault();
    next.focus();
  });
  // A header sticks to the window only outside a scrolling box, so the box scrolls only when it must.
  const box = h("div", { class: "card table" }, table);
  const fit = () => box.classList.toggle("scrolls", table.offsetWidth > box.clientWidth + 1);
  const observer = new ResizeObserver(() => requestAnimationFrame(fit));
  observer.observe(box);
  observer.observe(table);
  return { box, table, body };
}
