"""Whose fault a failing cell is, and where the error enters."""
