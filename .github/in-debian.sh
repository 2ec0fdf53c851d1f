#!/bin/sh
# On a GitHub runner, runs a command in what the tests need: Debian 12, as root, with micromamba,
# Node.js and Python. The container is privileged because the sandbox's tests make namespaces.
set -eu

mkdir -p target
tools="$RUNNER_TEMP/tools"
"$CONDA/bin/conda" create --quiet --yes --prefix "$tools" --override-channels \
  --channel conda-forge micromamba=2 nodejs=20 python=3.11

# Git trusts only a checkout that belongs to its user, so the command works on a copy.
# shellcheck disable=SC2016 # The container's shell expands these.
docker run --rm --init --privileged --shm-size 1g --env CI --env "TOOLS=$tools" \
  --volume "$tools:$tools:ro" --volume "$PWD:/checkout" rust:1.95.0-bookworm sh -euc '
    export PATH="$TOOLS/bin:$PATH"
    rustup component add clippy rustfmt
    mkdir /larkrein-build
    tar -C /checkout --exclude ./target -c . | tar -C /larkrein-build --no-same-owner -x
    cd /larkrein-build
    "$@"
    if [ -d target/dist ]; then cp -r target/dist /checkout/target/; fi
  ' sh "$@"
