"""Carrying envelopes between devices: parcels, their sealing, and the three lanes."""
