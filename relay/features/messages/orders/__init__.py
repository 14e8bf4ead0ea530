"""An order's life once it is sent: its events, its thread, and the ways that it can end."""
