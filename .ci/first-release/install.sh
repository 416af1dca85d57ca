#!/usr/bin/env bash
# Builds the first release from this repository's history, with the packages that it locked.
set -euo pipefail
cd "$(dirname "$0")"

if [ -e prefix/built ]; then exit 0; fi
mkdir -p prefix
git -C ../.. archive be53a8b lib examples package.json package-lock.json tsconfig.json | tar -x -C prefix
cd prefix
npm ci --no-audit --no-fund --prefer-offline
touch built
