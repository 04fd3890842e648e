"""Modules that compute what one of torch's does, in operators that export and run more widely.

Each file but `matching` holds one class, which is made from the module that it replaces, and says by
`replaces` which those are. From `class` on, the file is the code that users are shown and that is
executed for the proof, so it may use no name but `torch`. Its docstring is the advice.
"""
