"""Standing between a model and the torch calls that it makes.

An interceptor is given each `TorchCall`, makes it or another, and returns the result. The same one can stand at three
depths: at the calls that the model's code spells (`outermost`), at the operators that they come to, or at a few chosen
attributes (both in `operators`).
"""
