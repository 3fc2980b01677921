"""Measure what re-asking does for a model: questions, graders, the runner, analysis and the report."""
