#!/usr/bin/env bash
# Writes study/ and predicted/ with the forecastlab that `python` imports. The two tiny Chronos checkpoints must be in
# the working folder: tests/tiny_chronos.py writes them.
task=(--config-dir conf data=table data.path=sales.csv 'data.future=[price,promo]' 'data.past=[rain]'
  'data.static=[area]' data.future_path=future.csv data.edges=edges.csv task.horizon=2 task.lookback=7 out=study)
run() { python -m forecastlab "${task[@]}" trainer.epochs=2 "$@"; }

run -m model=zero,persistence,train_mean,daytype_mean,ridge,ets,mlp,broken,daily_naive
run -m model=lstm,seasonal_mixer,dense model.hidden=4
run -m model=attentive_cross,attentive_transformer model.embed_dim=4 model.heads=1
run model=ensemble model.name=two_baselines
run model=chronos_bolt model.checkpoint=chronos_bolt model.context=32
run model=chronos2 model.checkpoint=chronos2 model.context=32
python -m forecastlab.export study/persistence-* theirs.csv
run model=external model.path=theirs.csv
run sweep=compare model=seasonal_naive,seasonal_mean,linear,median,diffusion_road model.hidden=4 seed=0,1

mkdir predicted
for folder in study study/*-??????????; do
  python -m forecastlab.predict run="$folder" data.path=newer.csv data.future_path=newer_future.csv out=ahead &&
    cp ahead/forecast.csv "predicted/$(basename "$folder").csv"
done
