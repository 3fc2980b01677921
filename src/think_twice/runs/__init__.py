"""Long jobs over a file of questions: reading tables, the journal, and resuming."""
