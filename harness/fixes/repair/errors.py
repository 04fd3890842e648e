"""How a repair ends when the file is sound and still cannot be repaired."""


class NoRepairError(Exception):
    """The graph cannot be repaired, or the result cannot be proven. Each argument describes one obstacle."""
