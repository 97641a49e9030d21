#!/bin/sh
# Usage: sudo install.sh MQTT_URL LOGIN_FILE [CA_FILE]
# Installs the node on Raspberry Pi OS as a systemd service. LOGIN_FILE is what `orchard enrol`
# printed. Run it again to upgrade or to change these; the spool and calibration stay.
# With DESTDIR set, it only lays the files out under that folder.
set -eu
fail() { echo "Error: $*" >&2; exit 2; }

[ $# = 2 ] || [ $# = 3 ] || fail "Usage: $0 MQTT_URL LOGIN_FILE [CA_FILE]"
url=$1 login=$2 ca=${3:-} root=${DESTDIR:-}
here=$(cd "$(dirname "$0")" && pwd)
state=$root/var/lib/orchard-node

printf '%s\n' "$url" | grep -Eqx 'mqtts?://[][A-Za-z0-9.:_-]+' ||
    fail "The address must be like mqtts://HOST:8883."
login_lines=$(grep -aEo 'ORCHARD_MQTT_(USERNAME|PASSWORD)=[^[:space:]]+' "$login") || true
[ "$(echo "$login_lines" | wc -l)" = 2 ] ||
    fail "$login does not hold the two lines that 'orchard enrol' printed, as plain text."
[ -z "$ca" ] || grep -q 'BEGIN CERTIFICATE' "$ca" || fail "$ca is no PEM certificate."
[ -n "$root" ] || [ "$(id -u)" = 0 ] || fail "Run this with sudo."

prepare_system() {
    python3 -c 'import ensurepip' 2>/dev/null || { apt-get update; apt-get install -y python3-venv; }
    id orchard-node >/dev/null 2>&1 || useradd --system --home-dir "$state" orchard-node
    for group in i2c gpio; do
        if getent group "$group" >/dev/null; then usermod -aG "$group" orchard-node; fi
    done
    if command -v raspi-config >/dev/null; then
        raspi-config nonint do_i2c 0
        raspi-config nonint do_onewire 0
    fi
}

lay_out_files() {
    umask 022
    python3 -m venv "$root/opt/orchard-node"
    "$root/opt/orchard-node/bin/pip" install --quiet --disable-pip-version-check "$here"
    install -D "$here/orchard-node" "$root/usr/local/bin/orchard-node"
    install -D -m 644 -t "$root/etc/systemd/system" "$here/../systemd/orchard-node.service"

    install -D -m 600 /dev/null "$root/etc/orchard-node/login.env"
    echo "$login_lines" >"$root/etc/orchard-node/login.env"
    if [ -n "$ca" ]; then
        cmp -s "$ca" "$root/etc/orchard-node/ca.crt" ||
            install -m 644 "$ca" "$root/etc/orchard-node/ca.crt"
        echo ORCHARD_MQTT_CA_FILE=/etc/orchard-node/ca.crt >>"$root/etc/orchard-node/login.env"
    fi

    mkdir -p "$state"
    touch "$state/node.toml"
    { echo "mqtt = \"$url\""; sed '/^ *mqtt *=/d' "$state/node.toml"; } >"$state/node.toml.new"
    mv "$state/node.toml.new" "$state/node.toml"
}

start_service() {
    chown -R orchard-node: "$state"
    systemctl daemon-reload
    systemctl enable orchard-node
    systemctl restart orchard-node
    echo "The node is running. Reboot once to switch 1-Wire on, then: sudo orchard-node check" >&2
}

[ -n "$root" ] || prepare_system
lay_out_files
[ -n "$root" ] || start_service
