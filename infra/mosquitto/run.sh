#!/bin/sh
# Usage: run.sh DIR
# Runs Mosquitto on the credentials and certificate in DIR/mqtt, and reloads it when they change.
# SERVER_LISTENER and NODE_LISTENER are "PORT" or "PORT ADDRESS".
set -eu
template=$(cd "$(dirname "$0")" && pwd)/mosquitto.conf
cd "${1:?Give the folder of the orchard.}/mqtt"

sed -e "s/@SERVER_LISTENER@/${SERVER_LISTENER:-1883 127.0.0.1}/" \
    -e "s/@NODE_LISTENER@/${NODE_LISTENER:-8883}/" "$template" >mosquitto.conf

stamp() { stat -c '%i %y' passwords server.crt; }
seen=$(stamp)
while sleep 1 && kill -0 $$ 2>/dev/null; do
    if now=$(stamp) && [ "$now" != "$seen" ]; then
        seen=$now
        kill -HUP $$
    fi
done &

PATH=$PATH:/usr/sbin
exec mosquitto -c mosquitto.conf
