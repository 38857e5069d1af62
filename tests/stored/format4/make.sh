#!/usr/bin/env bash
# Writes study/ and predicted/ into this folder, with the forecastlab that `python` imports.
from=../format1/families
task=(data=table data.path=$from/sales.csv 'data.future=[price,promo]' 'data.past=[rain]' 'data.static=[area]'
  data.future_path=$from/future.csv task.horizon=2 task.lookback=7 task.rolling=true task.metric=mae task.cumulative=true
  task.paths=5 out=study)
python -m forecastlab sweep=compare "${task[@]}" model=seasonal_naive,ets,ridge,linear seed=0 refit=true

mkdir predicted
for folder in study study/{ensemble,ets,linear}-*; do
  python -m forecastlab.predict run="$folder" data.path=$from/newer.csv data.future_path=$from/newer_future.csv out=ahead
  cp ahead/forecast.csv "predicted/$(basename "$folder").csv"
done
rm -r ahead study/.locks study/.partial study/*/log.txt study/*/forecast.png study/report/{figures,*.md,*.tex,*.html}
