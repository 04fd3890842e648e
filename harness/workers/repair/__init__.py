"""The jobs behind `harness repair`. They run beside the newest torch, with its onnx-ir and onnxscript.

survey       evaluates the original on probes, and writes a draft with a placeholder for each node to replace
translation  exports one such node on its own
edges        gives it the values on which translations go wrong, with torch's answers
assembly     splices the translations into the draft
"""

PLACEHOLDERS = "harness.repair"  # the domain of a draft's placeholders


class BadFileError(Exception):
    """A file that the user gave is not what it should be."""


class ObstacleError(Exception):
    """The file is sound, but something in it cannot be repaired or proven."""
