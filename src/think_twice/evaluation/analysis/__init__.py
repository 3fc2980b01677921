"""A run's figures, and the setting that they recommend."""
