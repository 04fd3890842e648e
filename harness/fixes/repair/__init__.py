"""Rewriting a graph that a runtime refuses, and proving the result equal. docs/repair.md is the manual."""
