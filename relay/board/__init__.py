"""The work board: plain files that agents share, in the format of the memorybox tool."""
