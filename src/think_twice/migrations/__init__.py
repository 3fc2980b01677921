"""Everything that reads what an earlier release stored. `tests/stored` holds samples of each format."""
