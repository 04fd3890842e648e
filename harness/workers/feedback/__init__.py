"""Running a model or a graph on its own state, step after step."""
