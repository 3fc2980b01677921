"""Benchmarks and the user's own files, as questions to ask and grade."""
