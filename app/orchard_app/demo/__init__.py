"""A simulated orchard, for `orchard demo` to send through the real path."""
