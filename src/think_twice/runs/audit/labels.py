"""A decision about a row's label."""

import re
from collections.abc import Sequence
from difflib import get_close_matches

from think_twice.runs.audit.verdicts import Verdict, is_ok
from think_twice.runs.labels import find_label
from think_twice.runs.tables.rows import caseless

# These judge an answer without giving the right one, so they are never taken for a label that is new.
_JUDGEMENTS = (
    "yes",
    "y",
    "no",
    "n",
    "correct",
    "right",
    "wrong",
    "true",
    "false",
    "fixed",
    "x",
    "good",
    "bad",
)
_AS_A_LABEL = re.compile(r"label\s*:\s*(.+)", re.I)
_LIKENESS_OF_A_TYPO = 0.75


def verdict_on_label(row: Verdict, decision: str, labels: Sequence[str], *, are_all_known: bool) -> Verdict:
    """Unless `are_all_known`, `labels` are only those that a model chose, and a rare one may be missing."""
    label = find_label(decision, labels)
    if is_ok(decision):
        if label and label != row.given:
            raise ValueError(f"{decision!r} is also a label. Write 'Label: {label}' for it, or the row's own")
        return row.confirmed()

    marked = _AS_A_LABEL.fullmatch(decision)
    written = marked[1] if marked else decision
    label = label or find_label(written, labels)
    if label:
        return row.confirmed() if label == row.given else row.corrected(label)

    fault = f"the decision {decision!r} is none of the labels"
    meant = _misspelt(written, labels)
    hint = f"Did you mean {meant!r}?" if meant else "Write `ok`, or the right label."
    if are_all_known:
        raise ValueError(f"{fault}. {hint}")
    is_judgement = caseless(written) in _JUDGEMENTS or not any(map(str.isalnum, written))
    if (meant or is_judgement) and not marked:
        raise ValueError(f"{fault}. {hint} If it is a label, write 'Label: {written}'")
    return row.corrected(written, f"{fault} in the table. It is taken as written.")


def _misspelt(written: str, labels: Sequence[str]) -> str | None:
    """The label, or `ok`, of which `written` seems to be a typo."""
    spellings = {caseless(label): label for label in [*labels, "ok"]}
    for close in get_close_matches(caseless(written), spellings, cutoff=_LIKENESS_OF_A_TYPO):
        if re.sub(r"\d", "", close) != re.sub(r"\d", "", caseless(written)):  # tier3 is no typo of tier2.
            return spellings[close]
    return None
