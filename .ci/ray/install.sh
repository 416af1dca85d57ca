#!/usr/bin/env bash
# Installs Ray, and moto, an emulator of AWS, from conda-forge. Nothing of Ray is run here.
set -euo pipefail
cd "$(dirname "$0")"

if [ -x prefix/bin/ray ] && [ -x prefix/bin/moto_server ]; then exit 0; fi
command -v micromamba >/dev/null || { echo "Installing Ray needs micromamba." >&2; exit 1; }
micromamba create --yes --quiet --prefix "$PWD/prefix" --override-channels --channel conda-forge \
  python=3.11 ray-default=2.54.0 boto3 moto flask flask-cors
