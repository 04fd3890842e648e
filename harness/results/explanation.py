"""The record of what `explain` found for a cell."""

from msgspec import Struct


class Place(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """Somewhere that the error enters."""

    operations: tuple[str, ...]  # ONNX op types or torch calls; several where only their combination fails
    node: str | None = None  # the op type that is held responsible, if the place is one in the graph
    node_name: str = ""
    source: str | None = None  # "file.py:LINE"
    code: str = ""  # the text of that line
    module: str = ""  # the submodule's path in the model
    detail: str = ""  # how it fails on its own


class Repro(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """A script that was run, and that failed as the cell does."""

    path: str  # within the folder of the results. The Markdown beside it has the same stem
    text: str = ""  # empty where its data makes it long, or where it holds the user's whole file


class Explanation(Struct, frozen=True, kw_only=True, omit_defaults=True):
    reason: str = ""  # why the evidence points to this party, or to none
    evidence: tuple[str, ...] = ()  # what each witness said
    places: tuple[Place, ...] = ()
    repro: Repro | None = None
    notes: tuple[str, ...] = ()  # what could not be found out, and why
