#!/usr/bin/env bash
# Installs the zstd tool, which compresses files for the specs, from conda-forge.
set -euo pipefail
cd "$(dirname "$0")"

if [ -x prefix/bin/zstd ]; then exit 0; fi
command -v micromamba >/dev/null || { echo "Installing zstd needs micromamba." >&2; exit 1; }
micromamba create --yes --quiet --prefix "$PWD/prefix" --override-channels --channel conda-forge \
  zstd
