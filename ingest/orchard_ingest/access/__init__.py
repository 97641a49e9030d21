"""Who may use the broker, and for which topics."""
