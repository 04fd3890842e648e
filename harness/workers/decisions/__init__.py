"""Observing what a model's Python decides, and what an exporter therefore freezes.

`tracing` is the account: while TorchScript traces, every size or value that Python takes goes through a tensor's
method. `forcing` finds out which of those matter. `watching` follows plain eager runs, and `guards` dynamo's export.
"""
