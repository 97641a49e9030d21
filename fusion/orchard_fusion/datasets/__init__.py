"""Labelled photos in the layouts that people keep them in, decoded as serving decodes them."""
