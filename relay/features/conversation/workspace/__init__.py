"""Looking into the folder of an agent, which costs it no turn: `/diff` and `/get`."""
