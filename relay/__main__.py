"""`python -m relay`."""

from relay.launcher import main

main()
