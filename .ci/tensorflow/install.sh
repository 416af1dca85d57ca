#!/usr/bin/env bash
# Builds the real bindings of tfjs-node-gpu and tfjs-node in this folder, for the CPU.
# Their own installers download libtensorflow from outside any registry, so it comes from
# conda-forge instead. Run this through npm, which puts node-gyp on the PATH.
set -euo pipefail
cd "$(dirname "$0")"

loads() { node -e "require('./node_modules/@tensorflow/$1')" 2>/dev/null; }
if loads tfjs-node-gpu && loads tfjs-node; then exit 0; fi

for program in g++ make python3 node-gyp; do
  command -v "$program" >/dev/null || { echo "Building the bindings needs $program." >&2; exit 1; }
done

npm ci --ignore-scripts
prefix=$PWD/libtensorflow
bash ../conda.sh "$prefix" 'libtensorflow=2.13.1=cpu*'

# Without --nodedir, node-gyp would download the headers that came with Node.
node_prefix=$(node -p 'path.resolve(process.execPath, "../..")')
for package in tfjs-node-gpu tfjs-node; do
  (
    cd "node_modules/@tensorflow/$package"
    mkdir -p deps
    ln -sfn "$prefix/include" deps/include
    ln -sfn "$prefix/lib" deps/lib
    node-gyp rebuild --loglevel=error --nodedir="$node_prefix" --napi_build_version=8 \
      --module_name=tfjs_binding --module_path="$PWD/lib/napi-v8"
  )
done
