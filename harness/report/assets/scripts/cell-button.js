// One cell as it appears in a table or a strip, and the way to its panel.

import { columns, read } from "report/data.js";
import { h } from "report/dom.js";
import { LOOKS, MODES, outcome } from "report/looks.js";
import { rowKey, rowOf } from "report/rows.js";
import { linkAttributes, state, update } from "report/state.js";

const cellValues = (row, column) => ({ cell: rowKey(row), torch: columns[column].name });

export function openCell(row, column) {
  update(cellValues(row, column), { replace: Boolean(state().cell) });
}

/** A link with some text, which opens the cell with this number. */
export function cellLink(number, text) {
  const [row, column] = [rowOf[number], read.column(number)];
  const attributes = linkAttributes(cellValues(row, column), () => openCell(row, column));
  return h("a", attributes, text);
}

export const buttonOf = (number, attributes) => cellButton(rowOf[number], read.column(number), attributes);

export function cellButton(row, column, attributes = {}) {
  const key = outcome(row, column);
  const { glyph, tone, label } = LOOKS[key];
  const number = row.cells[column];
  const mode = number !== undefined && read.mode(number) !== "honoured" && MODES[read.mode(number)];
  const name = `${row.name}, torch ${columns[column].name}: ${label}${mode ? `, mode ${mode.label}` : ""}`;
  const shared = { class: `mark ${tone}`, "data-outcome": key, "aria-label": name };
  if (number === undefined) return h("span", { ...shared, role: "img", title: name }, glyph);
  const title = `${name}\n${read.detail(number)}`.trim();
  const flag = mode && key !== "broken_mode" && h("sup", {}, LOOKS.broken_mode.glyph);
  return h(
    "button",
    { ...shared, ...attributes, type: "button", title, "data-cell": number, onclick: () => openCell(row, column) },
    glyph,
    flag,
  );
}
