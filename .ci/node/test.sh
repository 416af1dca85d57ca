#!/usr/bin/env bash
# Runs `npm test` on later versions of Node, from conda-forge, and the tensor backends on the last.
set -euo pipefail
cd "$(dirname "$0")/../.."

for major in 22 24; do
  prefix=$PWD/.ci/node/prefix/$major
  bash .ci/conda.sh "$prefix" "nodejs=$major"
  PATH=$prefix/bin:$PATH bash -c 'node --version && npm test'
done

# The native backends run on Node 24 as well: tfjs-node-gpu's suites, and WebGPU's from its bundle.
npm run services
bundle=$(mktemp -d)
trap 'rm -rf "$bundle"' EXIT
export PATH=$PWD/.ci/node/prefix/24/bin:$PATH
node spec/services/webgpu/bundle/make.js "$bundle"
node "$bundle/dogear-webgpu.mjs" test &
npx vitest run --config spec/vitest.config.ts --project services --maxWorkers 1 tfjs-node-gpu model-state
wait $!
