"""Expectations are the known outcomes of cells, kept as TOML beside the cases."""
