#!/usr/bin/env bash
# Writes study/ and predicted.csv into this folder, with the forecastlab that `python` imports.
python -m forecastlab data=table data.path=output.csv task.horizon=2 model=ets out=study
python -m forecastlab.predict run="$(echo study/ets-*)" data.path=newer.csv out=ahead
cp ahead/forecast.csv predicted.csv
rm -r ahead study/.locks study/.partial study/*/log.txt study/*/forecast.png
