#!/usr/bin/env bash
# Installs the Python libraries that the specs read our files with.
set -euo pipefail
cd "$(dirname "$0")"

if prefix/bin/python -c 'import cbor2, numpy, pyarrow, safetensors' 2>/dev/null; then exit 0; fi

command -v micromamba >/dev/null || { echo "Installing Python needs micromamba." >&2; exit 1; }
micromamba create --yes --quiet --prefix "$PWD/prefix" --override-channels --channel conda-forge \
  python=3.12 cbor2 numpy pyarrow safetensors
