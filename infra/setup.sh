#!/bin/sh
# Usage: setup.sh NAME_OR_IP...
# Prepares compose.yaml: random passwords in .env, the orchard's folder, and a certificate for
# each name by which nodes will reach this computer. It keeps what an earlier run made.
set -eu
[ $# -ge 1 ] || { echo "Usage: $0 NAME_OR_IP..." >&2; exit 2; }
cd "$(dirname "$0")"

mkdir -p orchard backups
if [ ! -f orchard/orchard.toml ]; then
    cat >orchard/orchard.toml <<END
# Add your time zone and blocks: see docs/settings.md.

[servers]
mqtt = "mqtt://mosquitto:1883"
kafka = "kafka:9092"
influx = "http://influxdb:8086"
END
fi

if [ ! -f .env ]; then
    owner=$(id -u):$(id -g)
    if [ "$(id -u)" = 0 ]; then # The containers must not run as root.
        owner=1883:1883
        chown -R "$owner" orchard backups
    fi
    umask 077
    {
        echo "ORCHARD_OWNER=$owner"
        for name in WEB GRAFANA KAFKA INFLUX INFLUX_ADMIN INFLUX_READER; do
            echo "${name}_PASSWORD=$(openssl rand -hex 16)"
        done
    } >.env.new
    mv .env.new .env
fi

sh make-certificate.sh "$PWD/orchard" "$@"
echo "The passwords are in $PWD/.env. Next: docker compose up --detach --wait" >&2
