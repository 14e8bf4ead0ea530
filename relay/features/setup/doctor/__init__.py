"""Finding what is wrong with a device, and saying how to mend it."""
