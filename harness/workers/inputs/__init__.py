"""Making probes: inputs beyond the examples, with eager's answer for each. docs/probes.md describes them.

`planning` lists the blind ones. `takes` searches for those that turn what the tracer froze, and `aiming` for those
that turn what eager was seen to decide. All write recipes, which `building` builds and `attempts` runs, in one process.
"""
