"""What runs by the clock: reports, alerts and their delivery."""
