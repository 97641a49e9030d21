"""What Grafana's panels need in InfluxDB beyond readings and diagnoses. See docs/grafana.md."""
