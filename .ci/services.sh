#!/usr/bin/env bash
# Installs what test:services needs. Each folder here has an installer that is quick when done.
set -euo pipefail
for installer in "$(dirname "$0")"/*/install.sh; do bash "$installer"; done
