// The results, as payload.py packed them. A cell is known by its number; its fields are stored by column.

async function unpack(text) {
  if (text.startsWith("{")) return JSON.parse(text);
  const binary = atob(text);
  const bytes = new Uint8Array(binary.length);
  for (let i = 0; i < bytes.length; i++) bytes[i] = binary.charCodeAt(i);
  return new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"))).json();
}

const data = await unpack(document.getElementById("data").textContent);

export const { count, fields, cases, columns, environments, exportCommands, sections, findings, answers } = data;
export const { verdict, overview, defaultExporter, mainRuntimes, architectureFiles } = data;

for (const field of Object.values(fields)) {
  field.index = field.index.length ? Uint32Array.from(field.index) : new Uint32Array(count);
}

/** `read.status(number)` is one field of one cell: the quick way, for loops over many cells. */
export const read = Object.fromEntries(
  Object.entries(fields).map(([name, { values, index }]) => [name, (number) => values[index[number]]]),
);

/** Every field of a cell, under its name in results.json, with `record` for its case. */
export function cellAt(number) {
  const cell = Object.fromEntries(Object.keys(fields).map((name) => [name, read[name](number)]));
  return { ...cell, number, record: cases[fields.case_key.index[number]] };
}

/** Whether a cell is evidence about compatibility, and so enters a rate. */
export const counts = (number) => data.countedStatuses.includes(read.status(number));

export const failed = (number) => data.failedStatuses.includes(read.status(number));

export const isWrong = (number) => read.status(number) === "mismatch";

/** A sample's call, or else the case's name. */
export const callOf = (number) => read.sample(number)?.call ?? read.case(number);

/** The order in which columns are shown: the newest release first, and variants after the oldest. */
export const newestFirst = [...columns.keys()].sort((a, b) => !columns[b].variant - !columns[a].variant || b - a);

export const findingWith = (id) => findings.find((finding) => finding.id === id || finding.aliases.includes(id));

/** The numbers of the cells that pass a test. */
export function cellsWhere(test) {
  const numbers = [];
  for (let number = 0; number < count; number++) if (test(number)) numbers.push(number);
  return numbers;
}
