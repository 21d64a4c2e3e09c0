#!/bin/sh
# Makes this network namespace a gateway between its links "office" and "uplink".
set -eu
ip address add 10.0.1.1/24 dev office
ip address add 10.0.2.1/24 dev uplink
nft -f "$(dirname "$0")/gateway.nft"
echo 1 >/proc/sys/net/ipv4/ip_forward
ip link set office up
ip link set uplink up
