#!/bin/sh
# Starts the shop and the guard in front of it. Needs Node, and larkrein on PATH or in $LARKREIN.
set -eu
program=$(command -v "${LARKREIN:-larkrein}") || { echo "larkrein was not found; put it on PATH or set LARKREIN" >&2; exit 2; }
program=$(realpath "$program")
cd "$(dirname "$0")"
umask 077
mkdir -p state/keys

for name in order_agent after_sale_agent logistics_agent knowledge_agent oncall manager; do
    [ -s "state/keys/$name" ] || "$program" --config larkrein.toml key new "$name" >"state/keys/$name"
done
node -p 'require("node:crypto").randomUUID()' >state/shop_key
"$program" --config larkrein.toml secret set shop_key <state/shop_key

node backend.mjs &
shop=$!
"$program" --config larkrein.toml run &
guard=$!
trap 'kill $shop $guard 2>/dev/null; wait' EXIT
trap exit INT TERM
cat <<END
The keys are in $PWD/state/keys. From $PWD, try:
  curl -H "X-Api-Key: \$(cat state/keys/order_agent)" -d '{"order_id":"A100001"}' http://127.0.0.1:7310/tools/query_order
END
wait $guard
