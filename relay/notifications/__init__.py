"""The notification log, its topics and its channels."""
