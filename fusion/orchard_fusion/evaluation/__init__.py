"""Measures a model file on labelled photos, by the path that diagnoses take."""
