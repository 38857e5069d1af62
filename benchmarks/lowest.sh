#!/usr/bin/env bash
# Installs the lowest version that pyproject.toml allows of each dependency into a new environment, and runs the tests.
#
#   benchmarks/lowest.sh [PYTEST_ARGUMENTS]     PYTHON names a Python 3.11; VENV names a folder that is to keep it
set -euo pipefail
cd "$(dirname "$0")/.."
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
venv=${VENV:-$scratch/venv}
"${PYTHON:-python3.11}" -m venv "$venv"

"$venv/bin/python" - >"$scratch/lowest.txt" <<'PYTHON'
import re
import tomllib

with open("pyproject.toml", "rb") as file:
    for requirement in tomllib.load(file)["project"]["dependencies"]:
        print("==".join(re.match(r"([\w-]+)[>=]=([\w.]+)", requirement).groups()))
PYTHON
"$venv/bin/pip" install --quiet --constraint "$scratch/lowest.txt" --editable '.[dev]'
OMP_NUM_THREADS=1 "$venv/bin/python" -m pytest -q "$@"
