"""What every part shares: the wire format, quantities, flags and errors."""

__version__ = "0.3.1"
