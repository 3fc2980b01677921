"""Measure what re-asking does for a model: questions, graders, the runner, analysis and the report."""

import lazy_loader

# `evaluate` loads on first use, so a command that draws no report does not wait for matplotlib.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
