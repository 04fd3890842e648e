// A lane is an exporter and a runtime. Every view has them in the same order, the most used first.

import { mainRuntimes } from "report/data.js";
import { byName } from "report/words.js";

function leading(...first) {
  const place = (name) => (first.includes(name) ? first.indexOf(name) : first.length);
  return (a, b) => place(a) - place(b) || byName(a, b);
}

export const byExporter = leading("dynamo", "torchscript");
export const byRuntime = leading(...mainRuntimes);

/** Compares two rows, or anything else that has an exporter and a runtime. */
export const byLane = (a, b) => byExporter(a.exporter, b.exporter) || byRuntime(a.runtime, b.runtime);
