#!/usr/bin/env bash
# The kind of script that relay replaces: a lock file against duplicates, and one curl.
set -eu
# shellcheck source=/dev/null
. "$RELAY_HOME/config/.env"
digest=$(printf %s "$*" | md5sum)
lock=$RELAY_HOME/${digest%% *}.lock
if [[ -e $lock ]] && (($(date +%s) - $(<"$lock") < 3)); then exit 0; fi
date +%s >"$lock"
curl --silent --fail --output /dev/null ${RELAY_CA_FILE:+--cacert "$RELAY_CA_FILE"} \
    --data "chat_id=$TELEGRAM_CHAT_ID" --data-urlencode "text=[🍎→🪟] [$3] $4" \
    "$RELAY_API_URL/bot$TELEGRAM_BOT_TOKEN_WSL/sendMessage"
