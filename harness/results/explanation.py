"""The record of what `explain` found for a cell."""

from msgspec import Struct


class Explanation(Struct, frozen=True, kw_only=True, omit_defaults=True):
    evidence: tuple[str, ...] = ()
