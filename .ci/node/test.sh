#!/usr/bin/env bash
# Runs `npm test` on later versions of Node, from conda-forge.
set -euo pipefail
cd "$(dirname "$0")/../.."

for major in 22 24; do
  prefix=$PWD/.ci/node/prefix/$major
  [ -x "$prefix/bin/node" ] ||
    micromamba create --yes --quiet --prefix "$prefix" --override-channels --channel conda-forge \
      "nodejs=$major"
  PATH=$prefix/bin:$PATH bash -c 'node --version && npm test'
done
