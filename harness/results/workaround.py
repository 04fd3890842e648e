"""The record of a change that was run in place of a failing cell, and passed."""

from msgspec import Struct

from harness.results.probes import Assumption
from harness.results.vocabulary import Word


class Remedy(Word):
    """What a workaround changes."""

    SETTINGS = "settings"  # the export type, the opset or the exporter
    MODULE = "module"
    CALL = "call"  # a torch call is swapped for an equivalent
    GRAPH = "graph"  # nodes of the file are rewritten
    SESSION = "session"  # an option of the runtime, which is no property of the file
    STATE = "state"  # it becomes inputs and outputs
    REPAIR = "repair"
    RELEASE = "release"


class Workaround(Struct, frozen=True, kw_only=True, omit_defaults=True):
    kind: Remedy
    summary: str
    call: str  # the Python source that was executed to export, with any change to the model
    command: str = ""  # the shell command that then mends the file
    assumptions: tuple[Assumption, ...] = ()  # on which its own pass rests
