#!/bin/bash
# The InfluxDB image runs this once, after it has made the bucket. Neither login is an admin.
set -e
bucket=$DOCKER_INFLUXDB_INIT_BUCKET_ID
org=$DOCKER_INFLUXDB_INIT_ORG

influx v1 dbrp create --org "$org" --bucket-id "$bucket" --db orchard --rp autogen --default
influx v1 auth create --org "$org" --username orchard --password "$INFLUX_PASSWORD" \
    --read-bucket "$bucket" --write-bucket "$bucket"
influx v1 auth create --org "$org" --username grafana --password "$INFLUX_READER_PASSWORD" \
    --read-bucket "$bucket"
