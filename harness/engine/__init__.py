"""Turning a request into cells: the plan, one trial after another, and the ledger."""
