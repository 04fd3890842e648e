"""The record of a change that was run in place of a failing cell, and passed."""

from msgspec import Struct


class Workaround(Struct, frozen=True, kw_only=True, omit_defaults=True):
    summary: str
