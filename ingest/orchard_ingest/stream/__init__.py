"""The stages between a node's message and the store. docs/stream.md states their guarantees."""
