"""Answer every row of a table, and write the table again with the answers beside the rows."""
