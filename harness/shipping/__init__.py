"""`harness export`: finding a graph that passes, and handing over those very bytes."""
