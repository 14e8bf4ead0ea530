"""Simulators of the outside services, and the demo that runs on them."""
