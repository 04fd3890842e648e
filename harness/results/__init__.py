"""Saved results: their records, their files, and what can be done with them alone."""
