"""Giving eager and a copy of a graph the same noise in place of their random numbers."""
