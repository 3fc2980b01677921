"""What releases 0.2 and 0.3 stored about the calls of `confirm_tools`."""

from collections.abc import Mapping
from typing import Any


def is_from_0_2(clearance: Mapping[str, Any]) -> bool:
    """Such a clearance holds only the calls' ids. `checkpoint_0_2.py` reads it."""
    return "ledger" in clearance


def upgraded_ending(ending: Any) -> Any:
    """Release 0.3 noted that a call had succeeded, but not with what result."""
    return {"result": None} if ending == "well" else ending


def had_result(clearance: Mapping[str, Any] | None, proposal: str | None) -> bool:
    """Release 0.3 listed a turn's earlier proposals, where today's lists the calls with a result."""
    return clearance is not None and proposal in clearance.get("earlier", ())
