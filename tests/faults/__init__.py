"""The fault run: `python -m tests.faults`. See docs/faults.md."""
