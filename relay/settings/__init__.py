"""Settings: where they are, what they may hold, and the routes that follow from them."""
