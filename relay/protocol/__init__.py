"""The rules that every device shares, as pure functions: no I/O and no clock."""
