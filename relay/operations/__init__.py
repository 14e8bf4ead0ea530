"""Declaring operations, and running one here or on another device."""
