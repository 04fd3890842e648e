"""The cases that a command is about, and the jobs on their models."""
