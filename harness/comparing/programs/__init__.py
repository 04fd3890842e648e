"""Comparisons in which one side is a whole program: a script, or the recording of one."""
