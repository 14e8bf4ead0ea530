#!/bin/sh
# agent-msg-notify.sh FROM TO TYPE TEXT
#
# Stands in for the script that relay replaces, so that its callers need no change. Keep that script
# beside this one as agent-msg-notify.old.sh: a machine without relay goes on running it.

# cron and launchd give a short PATH, so the folder that uv and pipx install into is tried too.
relay=$(command -v relay) || relay=${HOME-}/.local/bin/relay

if [ -f "$relay" ] && [ -x "$relay" ]; then
    if [ "$#" -eq 4 ] && [ "$4" = - ]; then
        # To relay a lone dash means standard input, and to these callers it is text.
        echo - | "$relay" send -- "$@"
        exit
    fi
    exec "$relay" send -- "$@"
fi

self=$0
while [ -L "$self" ]; do
    target=$(readlink "$self")
    case $target in
        /*) self=$target ;;
        *) self=$(dirname "$self")/$target ;;
    esac
done
old=$(dirname "$self")/agent-msg-notify.old.sh

if [ ! -f "$old" ]; then
    echo "ERROR: relay is not installed here, and the old script is not at $old." \
        "Install relay, or put the old script there." >&2
    exit 1
fi
# A synced folder can lose the mode bits.
[ -x "$old" ] && exec "$old" "$@"
exec bash "$old" "$@"
