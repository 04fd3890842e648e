"""Making probes: inputs beyond the examples, with eager's answer for each. docs/probes.md describes them.

`planning` lists the blind ones, and `aiming` searches for those that turn a decision which `watching` has seen. Both
write recipes, which `inputs` builds and `attempts` runs. All of it happens in one process, with no fork for each probe.
"""
