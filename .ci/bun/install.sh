#!/usr/bin/env bash
# Installs Bun, on which the specs run a job, from conda-forge.
set -euo pipefail
cd "$(dirname "$0")"
bash ../conda.sh prefix bun
