#!/usr/bin/env bash
# Usage: conda.sh PREFIX PACKAGE...   Installs packages from conda-forge, unless that is done.
set -euo pipefail
prefix=$(realpath -m "$1")
shift

if [ -e "$prefix/installed" ]; then exit 0; fi
command -v micromamba >/dev/null || { echo "Installing $* needs micromamba." >&2; exit 1; }
rm -rf "$prefix"
micromamba create --yes --quiet --prefix "$prefix" --override-channels --channel conda-forge "$@"
touch "$prefix/installed"
