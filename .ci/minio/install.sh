#!/usr/bin/env bash
# Installs MinIO, the S3 server of the specs, from conda-forge.
set -euo pipefail
cd "$(dirname "$0")"

if [ -x prefix/bin/minio ]; then exit 0; fi
command -v micromamba >/dev/null || { echo "Installing MinIO needs micromamba." >&2; exit 1; }
micromamba create --yes --quiet --prefix "$PWD/prefix" --override-channels --channel conda-forge \
  minio-server
