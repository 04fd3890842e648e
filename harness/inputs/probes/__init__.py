"""Running a graph on probes, which harness.workers.inputs makes. docs/probes.md describes them."""
