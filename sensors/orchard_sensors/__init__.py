"""Drivers for the sensors of a node, and simulated buses for them."""
