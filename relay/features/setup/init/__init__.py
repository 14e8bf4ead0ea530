"""Setting a device up: finding what it has, asking for the rest, and writing that down."""
