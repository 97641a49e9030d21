#!/bin/sh
# Usage: make-certificate.sh DIR NAME_OR_IP...
# Writes DIR/mqtt/server.crt and server.key, for ten years and for each name that nodes will use.
# The first run also makes ca.crt, which nodes get; later runs keep it, so no node needs a visit.
set -eu
[ $# -ge 2 ] || { echo "Usage: $0 DIR NAME_OR_IP..." >&2; exit 2; }
folder=$1/mqtt
shift

names=
for name; do
    case $name in
    "" | *[!A-Za-z0-9.:-]*) echo "'$name' is no host name or IP address." >&2; exit 2 ;;
    *:*) names=$names,IP:$name ;;
    *[!0-9.]*) names=$names,DNS:$name ;;
    *) names=$names,IP:$name ;;
    esac
done

umask 077
mkdir -p "$folder"
cd "$folder"
new_key() { openssl genpkey -algorithm EC -pkeyopt ec_paramgen_curve:P-256 -out "$1"; }

if [ ! -f ca.crt ]; then
    new_key ca.key
    openssl req -x509 -key ca.key -days 10950 -subj "/CN=Orchardwatch CA" -out ca.crt \
        -addext keyUsage=critical,keyCertSign,cRLSign
    chmod 644 ca.crt
fi
[ -f server.key ] || new_key server.key
openssl req -x509 -key server.key -CA ca.crt -CAkey ca.key -days 3650 -subj /CN=Orchardwatch \
    -addext basicConstraints=critical,CA:FALSE -addext extendedKeyUsage=serverAuth \
    -addext "subjectAltName=${names#,}" -out server.crt.new
mv server.crt.new server.crt
if [ "$(id -u)" = 0 ]; then chown --reference=.. . ca.* server.crt server.key; fi
echo "Nodes need $folder/ca.crt." >&2
