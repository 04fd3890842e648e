"""Whole programs: running an inference script, recording its calls, and running it again on exported files."""
