"""An orchard's folder and its InfluxDB points, in one zip file."""
