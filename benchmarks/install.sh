#!/usr/bin/env bash
# Installs the last commit into new environments, from a wheel (built from the sdist) and from a git+file:// URL, and
# runs it in an empty folder with no compiler on the PATH and an empty home.
#
#   benchmarks/install.sh [wheel] [git]         PYTHON names the interpreter
set -euo pipefail
repository=$(git -C "$(dirname "$0")" rev-parse --show-toplevel)
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
unset PYTHONPATH
git clone --quiet "$repository" "$scratch/source"
(($#)) || set -- wheel git

for way in "$@"; do
  home=$scratch/$way
  "${PYTHON:-python3}" -m venv "$home/venv"
  bin=$home/venv/bin
  case $way in
  wheel)
    "$bin/pip" install --quiet build
    "$bin/python" -m build --outdir "$home/dist" "$scratch/source" >/dev/null
    "$bin/pip" install --quiet "$home"/dist/*.whl
    ;;
  git) "$bin/pip" install --quiet "git+file://$scratch/source" ;;
  *) echo "Choose wheel or git, not $way." >&2 && exit 2 ;;
  esac

  mkdir "$home/empty" "$home/home"
  cd "$home/empty"
  bare() { env -i PATH="$bin" HOME="$home/home" "$@"; }
  package=$(bare python -c 'import forecastlab; print(forecastlab.__path__[0])')
  [[ $package == "$home"/venv/* ]]
  diff -r "$scratch/source/conf" "$package/conf"
  diff -r "$scratch/source/sweeps" "$package/sweeps"
  diff -r -x __pycache__ -x conf -x sweeps "$scratch/source/forecastlab" "$package"

  bare forecastlab --help | grep '^sweep: .*montevideo'
  bare python -m forecastlab model=diffusion_road device=cpu | tail -n 8
  bare python -m forecastlab --multirun seed=0,1,2 | grep '1 run finished earlier'
  bare forecastlab sweep=quickstart seed=0 trainer.epochs=1 jobs=2 | tail -n 2
  bare python -m forecastlab.aggregate outputs/transit >/dev/null
  grep -q '^diffusion_road,transit,1,3,' outputs/transit/report/leaderboard.csv
  echo "ok: $way, on $(bare python --version)"
done
