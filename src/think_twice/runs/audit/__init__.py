"""Read back a table that `batch` wrote and a person checked, and tell how wrong the accepted rows are."""
