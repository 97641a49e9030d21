"""The fault run: real nodes and servers, killed and cut off while readings flow."""
