"""Extract an invoice, and ask a person only about the fields that a second opinion disputes."""

from pydantic import BaseModel

from think_twice import with_think_twice
from think_twice.settings import Settings

SCAN = "Mill Lane Pottery. Invoice 0417. Three mugs at 12.00: 36.00. Delivery 5.00. Please pay 41.00."


class Invoice(BaseModel):
    supplier: str
    number: str
    total: float


# Another model as the second opinion disputes more of the wrong fields.
checked = with_think_twice(Settings.read().load_model(), second_opinion=True, max_rounds=1)
result = checked.with_structured_output(Invoice, include_raw=True).invoke(f"Extract this invoice:\n{SCAN}")
if result["parsed"] is None:
    raise SystemExit(f"The model gave no invoice: {result['parsing_error']}")

fields, record = result["parsed"].model_dump(), result["raw"].response_metadata["think_twice"]
# "unknown" means that there was no second opinion to compare with.
for name in list(fields) if record["agreement"] == "unknown" else record["disputed"]:
    fields[name] = (
        input(f"Check {name}. Press Enter to keep {fields[name]!r}, or correct it: ") or fields[name]
    )
print(Invoice(**fields))
