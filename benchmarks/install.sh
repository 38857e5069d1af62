#!/usr/bin/env bash
# Installs the last commit into new environments, from a wheel (built from the sdist) and from a git+file:// URL, and
# runs it in an empty folder with no compiler on the PATH and an empty home.
#
#   benchmarks/install.sh [wheel] [git]         PYTHON names the interpreter, and BESIDE other packages to install
#   BESIDE='statsforecast mlflow' PYTHON=python3.13 benchmarks/install.sh wheel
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
    "$bin/pip" install --quiet "$home"/dist/*.whl ${BESIDE:-}
    ;;
  git) "$bin/pip" install --quiet "git+file://$scratch/source" ${BESIDE:-} ;;
  *) echo "Choose wheel or git, not $way." >&2 && exit 2 ;;
  esac

  "$bin/pip" check
  mkdir "$home/empty" "$home/home"
  cd "$home/empty"
  bare() { env -i PATH="$bin" HOME="$home/home" "$@"; }
  package=$(bare python -c 'import forecastlab; print(forecastlab.__path__[0])')
  [[ $package == "$home"/venv/* ]]
  diff -r "$scratch/source/conf" "$package/conf"
  diff -r "$scratch/source/sweeps" "$package/sweeps"
  diff -r -x __pycache__ -x conf -x sweeps "$scratch/source/forecastlab" "$package"
  test -s "$package/report/templates/uplot/uPlot.iife.min.js"

  bare forecastlab --help | grep '^sweep: .*montevideo'
  bare python -m forecastlab model=diffusion_road device=cpu | tail -n 8
  bare python -m forecastlab --multirun seed=0,1,2 | grep '1 run finished earlier'
  bare forecastlab sweep=quickstart seed=0 trainer.epochs=1 jobs=2 | tail -n 2
  bare python -m forecastlab.aggregate outputs/transit >/dev/null
  grep -q '^diffusion_road,transit,1,3,' outputs/transit/report/leaderboard.csv
  bare python - <<'PYTHON'
import numpy as np
import pandas as pd

days = pd.DataFrame({"ds": pd.date_range("2024-01-01", periods=200), "y": 9 + np.arange(200) % 7})
sales = pd.concat([days.assign(unique_id=name) for name in "ab"])
sales.assign(y=np.random.default_rng(0).poisson(sales["y"])).to_csv("sales.csv", index=False)
PYTHON
  bare forecastlab sweep=compare data=table data.path=sales.csv task.horizon=7 | tail -n 25
  grep -q uPlot outputs/sales-compare/report/report.html
  if [[ ${BESIDE:-} == *statsforecast* ]]; then
    bare python - <<'PYTHON'
import pandas as pd
from statsforecast import StatsForecast
from statsforecast.models import SeasonalNaive

import forecastlab

sales = pd.read_csv("sales.csv", parse_dates=["ds"])
theirs = StatsForecast([SeasonalNaive(7)], "D").forecast(7, sales)
both = forecastlab.run(sales, "seasonal_naive", horizon=7).forecast.merge(theirs, on=["unique_id", "ds"])
assert len(both) == 14 and (both["mean"] == both["SeasonalNaive"]).all()
PYTHON
  fi
  echo "ok: $way, on $(bare python --version) with pandas $(bare python -c 'import pandas; print(pandas.__version__)')"
done
