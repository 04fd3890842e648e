"""Equivalent modules. Each computes what one of torch's modules does, in operators that export and run more widely.

Each file but `matching` holds one class. Its constructor takes the module to replace, and its `replaces` says which
modules it can replace. From the word `class` on, the file is shown to users and executed for the proof, so it may use
no name but `torch`. The file's docstring is the advice that users read.
"""
