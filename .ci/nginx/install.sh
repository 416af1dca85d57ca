#!/usr/bin/env bash
# Installs nginx, the HTTP server of the specs, from conda-forge.
set -euo pipefail
cd "$(dirname "$0")"

if [ -x prefix/bin/nginx ]; then exit 0; fi
command -v micromamba >/dev/null || { echo "Installing nginx needs micromamba." >&2; exit 1; }
micromamba create --yes --quiet --prefix "$PWD/prefix" --override-channels --channel conda-forge \
  nginx openssl
