#!/usr/bin/env bash
# Installs Ray, and moto, an emulator of AWS, from conda-forge. Nothing of Ray is run here.
set -euo pipefail
cd "$(dirname "$0")"
bash ../conda.sh prefix python=3.11 ray-default=2.54.0 boto3 moto flask flask-cors
