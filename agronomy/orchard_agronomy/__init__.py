"""Formulas for leaf wetness, infection and severity scales."""
