"""The daemon on a node: schedule, spool, publish."""
