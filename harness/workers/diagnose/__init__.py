"""The jobs behind `harness explain`. harness.facts.explain gives types to what they return."""
