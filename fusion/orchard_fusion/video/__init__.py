"""Handheld video: its frames, the leaves and fruit in them, and a turned fruit's surface."""
