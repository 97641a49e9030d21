#!/bin/sh
# Runs `orchard` with the server's MQTT login, once `orchard enrol --server` has made it.
if [ -f /orchard/mqtt/server.env ]; then
    set -a
    . /orchard/mqtt/server.env
fi
exec orchard "$@"
