"""Kafka between the bridge and the cleaning stage."""
