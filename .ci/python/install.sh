#!/usr/bin/env bash
# Installs the Python libraries that the specs read our files with.
set -euo pipefail
cd "$(dirname "$0")"
bash ../conda.sh prefix python=3.12 cbor2 numpy pyarrow safetensors
