"""Jobs that run at set times: the monthly books, the daily clean-up, and the user's own."""
