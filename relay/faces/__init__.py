"""The ways in which operations are asked for and shown. No feature is named here."""
