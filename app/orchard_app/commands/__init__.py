"""One module for each `orchard` command; it names its click command `command`."""
