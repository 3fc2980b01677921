"""What every entry point runs. Read `chain.py` first."""
