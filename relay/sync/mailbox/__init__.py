"""The mailbox lane: one pinned document for each device, which only that device writes."""
