"""The web page and the JSON API behind it."""
