#!/usr/bin/env bash
# Before a release: do a built wheel, and an install from git, each run the main job outside the checkout?
# It installs torch afresh, which takes too long for CI.
set -euo pipefail
repository="$(cd "$(dirname "$0")/.." && pwd)"
scratch="$(mktemp -d)"
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"

python3 -m venv env
export PATH="$scratch/env/bin:$PATH"

use() {
    entrep index data/public --library "library-$1" --model model
    entrep similar "library-$1" "$(find data/public/imgs -type f -print -quit)" -k 2
    entrep search "library-$1" "tai trái" -k 2
    entrep library learn "library-$1" --accept
    entrep library check "library-$1"
    entrep submit model data --out "submission-$1"
    entrep score data "submission-$1"
}

main_job() {
    rm -rf phantoms data model
    entrep phantoms phantoms --cases 4
    entrep split phantoms --out data
    entrep train data --out model
    use "$1"
}

pip install -q "entrep[train] @ git+file://localhost$repository"
main_job git

pip wheel -q --no-deps --wheel-dir wheels "$repository"
pip install -q --force-reinstall --no-deps wheels/*.whl
main_job wheel

python3 -m venv clinic
export PATH="$scratch/clinic/bin:$PATH"
pip install -q wheels/*.whl
python -c 'import importlib.util, sys; sys.exit(importlib.util.find_spec("torch") is not None)'
use without-torch
echo "All three installs work."
