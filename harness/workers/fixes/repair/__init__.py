"""The jobs behind `harness repair`, in the order in which they run.

limits       refuses a file that is not ONNX or would take too long. It runs in the `onnx` environment, and the others
             run beside the newest torch, with its onnx-ir and onnxscript
survey       runs the original on several inputs, and writes the draft: the original with a placeholder for each node
             to replace. Nodes that make the same torch call on the same shapes form a group
translation  exports one group's call as a graph of its own, which is a translation
edges        gives that call the values on which translations tend to go wrong, and records torch's answers
assembly     splices the translations into the draft
"""

PLACEHOLDERS = "harness.repair"  # the domain of a draft's placeholders


class BadFileError(Exception):
    """A file that the user gave is damaged, does not fit the graph or is past a limit. The command exits with 2."""


class ObstacleError(Exception):
    """The file is sound, but something in it cannot be repaired or proven. The command exits with 1."""
