"""The jobs behind `harness explain`. harness.explain.facts gives types to what they return."""
