#!/usr/bin/env bash
# Installs MinIO, the S3 server of the specs, from conda-forge.
set -euo pipefail
cd "$(dirname "$0")"
bash ../conda.sh prefix minio-server
