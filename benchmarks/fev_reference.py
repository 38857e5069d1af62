"""Write fev's skill scores and win rates for some made-up errors, which a test holds ours to.

pip install fev==0.10.0
python benchmarks/fev_reference.py > tests/report/fev_scores.json
"""

import json

import fev
import numpy as np
import pandas as pd

MODELS = ["seasonal_naive", "a", "b", "c", "d"]
errors = np.random.default_rng(0).lognormal([0, -0.3, -0.1, 0.2, 0], 0.4, (16, 5)).round(1)
errors[0, 1], errors[1, 2:4], errors[2:5, 4] = 1e-4, (500, 900), np.nan

rows = [
    dict.fromkeys(fev.analysis.TASK_DEF_COLUMNS)
    | {"quantile_levels": []}
    | {"dataset_path": f"task{task}", "model_name": model, "test_error": error, "fev_version": fev.__version__}
    | {"training_time_s": 0.0, "inference_time_s": 0.0, "trained_on_this_dataset": False, "num_forecasts": 1}
    for task, own in enumerate(errors)
    for model, error in zip(MODELS, own, strict=True)
    if not np.isnan(error)
]
board = fev.leaderboard(pd.DataFrame(rows), missing_strategy="impute", n_resamples=1000).loc[MODELS]
scores = board.filter(regex="^(skill_score|win_rate)").to_dict("list")
print(json.dumps({"errors": np.where(np.isnan(errors), None, errors).tolist()} | scores))
