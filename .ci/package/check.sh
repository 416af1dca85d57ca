#!/usr/bin/env bash
# Installs the package as users do, from its tarball and from git, and runs consumer/ on each.
# Only what is committed reaches the install from git.
set -euo pipefail
root=$(cd "$(dirname "$0")/../.." && pwd)
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$root"

npm pack --silent --pack-destination "$work"
tarball=$(echo "$work"/dogear-*.tgz)
npx publint run --strict "$tarball"
npx attw --profile esm-only --format table-flipped "$tarball"

version() { node -p "require('$root/node_modules/$1/package.json').version"; }
for source in "$tarball" "git+file://$root#$(git rev-parse HEAD)"; do
  cd "$(mktemp -d "$work/consumer-XXXX")"
  cp "$root"/.ci/package/consumer/* .
  echo '{ "private": true }' >package.json
  npm install --no-audit --no-fund --prefer-offline "$source" \
    "typescript@$(version typescript)" "@types/node@$(version @types/node)"
  for peer in @aws-sdk @tensorflow; do
    if [ -e "node_modules/$peer" ]; then echo "$peer came with $source." >&2 && exit 1; fi
  done
  node job.mjs
  npx --no dogear verify checkpoint-thread
  node require.cjs
  npx --no -- tsc
  echo "Works when installed from $source"
done
