"""The rules that `edits.rewrite` takes. Each writes one node from others, and harness/fixes/rules.py says when.

A rule returns a new value for each of the node's results, or none where it does not apply. Users are shown it with
every function of this folder that it names, so those names must be distinct.
"""
