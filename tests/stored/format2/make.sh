#!/usr/bin/env bash
# Writes study/ and predicted/ into this folder, with the forecastlab that `python` imports.
from=../format1/families
task=(data=table data.path=$from/sales.csv 'data.future=[price,promo]' 'data.past=[rain]' 'data.static=[area]'
  data.future_path=$from/future.csv data.edges=$from/edges.csv task.horizon=2 task.lookback=7 task.rolling=true out=study)
python -m forecastlab -m "${task[@]}" model=seasonal_mixer,dense model.hidden=4 trainer.epochs=2
python -m forecastlab sweep=compare "${task[@]}" model=daily_naive,seasonal_naive,ets,ridge,linear seed=0 refit=true

mkdir predicted
for folder in study study/{ensemble,seasonal_mixer,dense,ets,linear}-*; do
  python -m forecastlab.predict run="$folder" data.path=$from/newer.csv data.future_path=$from/newer_future.csv out=ahead
  cp ahead/forecast.csv "predicted/$(basename "$folder").csv"
done
rm -r ahead study/.locks study/.partial study/*/log.txt study/*/forecast.png study/report/{figures,*.md,*.tex,*.html}
