#!/usr/bin/env bash
# Installs nginx, the HTTP server of the specs, from conda-forge.
set -euo pipefail
cd "$(dirname "$0")"
bash ../conda.sh prefix nginx openssl
