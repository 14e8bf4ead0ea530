#!/usr/bin/env bash
# isolated.sh PROGRAMS COMMAND…: run a command that may start the agent programs installed in PROGRAMS.
# It gets an empty environment and no network but loopback, and all that it starts ends with it.
set -euo pipefail
programs=$(realpath "$1")
shift
home=$(mktemp -d)
trap 'rm -rf "$home"' EXIT
namespaces=(--net --pid --mount-proc --kill-child)
((EUID == 0)) || namespaces+=(--map-root-user)
env -i HOME="$home" LANG=C.UTF-8 PATH=/usr/sbin:/usr/bin:/sbin:/bin REAL_AGENTS="$programs" \
    unshare "${namespaces[@]}" bash -c 'ip link set lo up && "$@"; exit' bash "$@"
