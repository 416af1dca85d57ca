#!/usr/bin/env bash
# Installs Bun, on which the specs run a job, from conda-forge.
set -euo pipefail
cd "$(dirname "$0")"

if [ -x prefix/bin/bun ]; then exit 0; fi
command -v micromamba >/dev/null || { echo "Installing Bun needs micromamba." >&2; exit 1; }
micromamba create --yes --quiet --prefix "$PWD/prefix" --override-channels --channel conda-forge bun
