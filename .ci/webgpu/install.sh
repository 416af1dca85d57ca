#!/usr/bin/env bash
# Installs Mesa's software Vulkan driver and the Vulkan loader from conda-forge, so that the specs
# run the real WebGPU backend on a machine that has no GPU and no graphics libraries.
set -euo pipefail
cd "$(dirname "$0")"
bash ../conda.sh prefix mesa-lavapipe libvulkan-loader

# The loader gets a folder of its own, so that LD_LIBRARY_PATH need not offer all the other libraries.
mkdir -p prefix/loader
ln -sf ../lib/libvulkan.so.1 prefix/loader/
