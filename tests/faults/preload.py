"""What the fork server imports once. The run restarts daemons often, so this is all of one."""

from importlib import import_module

from tests.faults import clocks

clocks.install()
import_module("tests.preload")
import_module("tests.faults.devices")
