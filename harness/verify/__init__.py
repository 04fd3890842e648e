"""Running a graph on a batch of inputs, and judging it. Every command's verdicts come from here."""
