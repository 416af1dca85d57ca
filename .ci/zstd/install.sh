#!/usr/bin/env bash
# Installs the zstd tool, which compresses files for the specs, from conda-forge.
set -euo pipefail
cd "$(dirname "$0")"
bash ../conda.sh prefix zstd
