"""Multi-round thinking for LangGraph: answer, drop the reasoning, ask again."""

import lazy_loader

# The public names are in __init__.pyi. Each loads on first use, so `--help` does not wait for LangChain.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
