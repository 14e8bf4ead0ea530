"""The real `relay` command, on its machine's clock."""

import os

from relay.launcher import main
from tests.faults import clocks

if __name__ == "__main__":
    clocks.install()
    clocks.join(os.environ)
    main()
