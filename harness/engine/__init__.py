"""Turning a request into cells: planning, workers, the store, and one case after another."""
