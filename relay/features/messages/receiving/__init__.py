"""A message's way in: from its envelope, through the queue, to one reader."""
