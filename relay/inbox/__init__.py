"""Agents' file inboxes."""
