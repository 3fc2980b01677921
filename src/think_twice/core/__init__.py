"""What every layer shares: options, records, errors, and running one function sync and async."""
