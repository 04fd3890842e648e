// Counts, lists and shares in sentences.

export const distinct = (items) => [...new Set(items)];

export const grouped = (number) => number.toLocaleString("en");

export const counted = (number, noun) => `${grouped(number)} ${noun}${number === 1 ? "" : "s"}`;

export const listed = (items) =>
  items.length > 1 ? `${items.slice(0, -1).join(", ")} and ${items.at(-1)}` : items.join("");

/** Rounded down, so that only all is 100%. */
export const percent = (part, whole) => `${Math.floor((100 * part) / whole)}%`;

export const byName = new Intl.Collator("en", { numeric: true }).compare;
