"""Messages: sending, receiving and tracking them to their results."""
