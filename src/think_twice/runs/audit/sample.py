"""Whether a table still holds the sample as `batch` drew it."""

from collections import Counter

from think_twice.runs.batch.checks import SampleNumber


def flaw_in(found: Counter[SampleNumber]) -> str | None:
    """`found` counts the rows under each number. Without the hard rows, a sample would look too good."""
    sizes = {each.size for each in found}
    if not sizes:
        return None
    if len(sizes) > 1:
        return "the rows come from several batches"
    (size,) = sizes
    missing = size - len(found)
    if missing:
        return f"{missing:,} of the sample's {size:,} rows {'is' if missing == 1 else 'are'} missing"
    if found.total() > size:
        return "some of the sample's rows were copied, or come from another batch"
    return None
