"""Measure what re-asking does for a model: questions, graders, the runner, analysis and the report."""

import lazy_loader

# `evaluate` loads on first use, so importing one part of this package does not load all of it.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
