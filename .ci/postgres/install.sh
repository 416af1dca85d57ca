#!/usr/bin/env bash
# Installs PostgreSQL and pgvector from conda-forge.
set -euo pipefail
cd "$(dirname "$0")"

if [ -x prefix/bin/postgres ]; then exit 0; fi
command -v micromamba >/dev/null || { echo "Installing PostgreSQL needs micromamba." >&2; exit 1; }
micromamba create --yes --quiet --prefix "$PWD/prefix" --override-channels --channel conda-forge \
  postgresql pgvector
