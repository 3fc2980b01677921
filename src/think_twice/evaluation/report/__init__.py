"""A run's figures as tables, sentences, charts and a page."""
