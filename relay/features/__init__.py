"""One folder for each feature. Its `__init__` declares what it adds, and imports none of it."""
