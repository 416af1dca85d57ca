#!/usr/bin/env bash
# Installs PostgreSQL and pgvector from conda-forge.
set -euo pipefail
cd "$(dirname "$0")"
bash ../conda.sh prefix postgresql pgvector
