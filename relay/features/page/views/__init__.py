"""The operations that only the page calls: other features' answers, cut and rendered for it."""
