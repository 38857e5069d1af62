#!/usr/bin/env bash
# Writes study/ and predicted.csv into this folder, with the forecastlab that `python` imports.
python -m forecastlab data=table data.path=sales.csv "data.future=[size,'tier=eu','price=net']" 'data.static=[kind]' \
  task.horizon=2 task.lookback=7 model=lightgbm model.trees=8 model.leaves=4 out=study
python -m forecastlab.predict run="$(echo study/lightgbm-*)" data.path=newer.csv out=ahead
cp ahead/forecast.csv predicted.csv
rm -r ahead study/.locks study/.partial study/*/log.txt
