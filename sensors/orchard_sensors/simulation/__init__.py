"""Simulated chips behind simulated buses, so that the real drivers run on any computer."""
