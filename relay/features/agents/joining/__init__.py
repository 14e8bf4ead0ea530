"""How a program becomes a named agent: its installation, its name, and knowing its calls."""
