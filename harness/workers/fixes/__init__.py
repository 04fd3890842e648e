"""The jobs that look for a fix, and the code of the fixes.

Users are shown the functions of `swapping`, `views`, `generic`, `edits` and `rules` as they are executed. So those need
nothing of the harness.
"""
