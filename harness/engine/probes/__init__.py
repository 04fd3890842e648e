"""Running a graph on probes, which harness.workers.probes makes. docs/probes.md describes them."""
