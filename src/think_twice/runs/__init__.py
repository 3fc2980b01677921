"""Long jobs over a file of questions: reading tables, the journal, and resuming."""

from importlib import import_module
from types import ModuleType


def import_extra(module: str, who_needs: str) -> ModuleType:
    """Import a module that the base install may lack a package for."""
    try:
        return import_module(module)
    except ModuleNotFoundError as error:
        raise ImportError(
            f"{who_needs} the `eval` extra ({error.name} is missing). "
            "In a clone of think-twice, run: pip install '.[eval]'"
        ) from None
