"""From MQTT or a logger file to raw and cleaned series in a store."""
