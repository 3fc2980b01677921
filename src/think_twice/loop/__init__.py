"""The Think Twice graph. Read `graph.py`, then `nodes.py`."""
