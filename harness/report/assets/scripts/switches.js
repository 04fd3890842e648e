// The controls above the matrix: a switch for each setting, and a legend that filters.

import { columns } from "report/data.js";
import { h } from "report/dom.js";
import { LOOKS, mark, outcome } from "report/looks.js";
import { releaseRanges } from "report/ranges.js";
import { settings } from "report/rows.js";
import { choices, SHOW } from "report/selection.js";
import { update } from "report/state.js";
import { grouped } from "report/words.js";

const MOST_BUTTONS = 5;

/** `textOf` may give an option another text than its value. */
export function control(key, label, options, chosen, textOf = () => null) {
  const text = (option) => textOf(option) ?? option;
  const caption = h("span", { class: "caption" }, label);
  if (options.length > MOST_BUTTONS) {
    const onchange = ({ target }) => update({ [key]: target.value });
    const choices = options.map((option) => h("option", { value: option, selected: option === chosen }, text(option)));
    return h("label", { class: "switch" }, caption, h("select", { id: `switch-${key}`, onchange }, choices));
  }
  const button = (option) => {
    const isOn = option === chosen || options.length === 1;
    const onclick = () => isOn || update({ [key]: option });
    return h(
      "button",
      { type: "button", id: `switch-${key}-${option}`, "aria-pressed": String(isOn), onclick },
      text(option),
    );
  };
  return h(
    "div",
    { class: "switch", role: "group", "aria-label": label },
    caption,
    h("span", { class: "segments" }, options.map(button)),
  );
}

export function switches({ chosen }) {
  const shows = Object.keys(SHOW).filter((show) => show !== "changing" || columns.length > 1);
  return [
    settings.map((setting) => control(setting.key, setting.label, choices(setting), chosen[setting.key])),
    control("show", "Rows", shows, chosen.show),
  ];
}

export function legend({ switched, values, shownColumns }) {
  const tally = Object.fromEntries(Object.keys(LOOKS).map((key) => [key, 0]));
  const run = new Set();
  for (const row of switched) {
    for (const column of shownColumns) {
      const key = outcome(row, column);
      tally[key] += 1;
      if (column in row.cells) run.add(key);
    }
  }
  const keys = Object.entries(LOOKS).map(([key, look]) => {
    const isOn = values.status === key;
    const content = [mark(look), look.label, h("span", { class: "count" }, grouped(tally[key]))];
    if (!run.has(key) && !isOn) return tally[key] > 0 && h("span", { title: look.meaning }, content);
    const onclick = () => update({ status: isOn ? null : key });
    return h(
      "button",
      { type: "button", id: `legend-${key}`, title: look.meaning, "aria-pressed": String(isOn), onclick },
      content,
    );
  });
  return [h("span", { class: "muted" }, `Cells in torch ${releaseRanges(shownColumns)}:`), keys];
}
