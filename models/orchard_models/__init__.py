"""Networks, their training and export, and the runtime that serves them."""
