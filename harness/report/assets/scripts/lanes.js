// A lane is an exporter and a runtime. Every view has them in the same order, the most used first.

import { columns, defaultExporter, mainRuntimes } from "report/data.js";
import { byName } from "report/words.js";

/** Compares names: these come first, and the rest by name. */
export function leading(...first) {
  const place = (name) => (first.includes(name) ? first.indexOf(name) : first.length);
  return (a, b) => place(a) - place(b) || byName(a, b);
}

const withDefault = (exporter) => leading(exporter, "torchscript");

/** For a view of many releases: the default exporter of the newest comes first. */
export const byExporter = withDefault(defaultExporter);

/** For a view of one release: its own default comes first. */
export const byExporterIn = (column) => withDefault(columns[column].default_exporter);

export const byRuntime = leading(...mainRuntimes);

const byLaneWith = (compare) => (a, b) => compare(a.exporter, b.exporter) || byRuntime(a.runtime, b.runtime);

/** These compare two rows, or anything else that has an exporter and a runtime. */
export const byLane = byLaneWith(byExporter);
export const byLaneIn = (column) => byLaneWith(byExporterIn(column));
