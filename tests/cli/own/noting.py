"""A user's callback. It notes what it is shown in the working folder."""

import json

from hydra.core.utils import JobStatus
from hydra.experimental.callback import Callback


def note(event, **facts):
    with open("events.jsonl", "a") as events:
        events.write(json.dumps({"event": event} | facts) + "\n")


class Noting(Callback):
    def on_run_start(self, config, **kwargs):
        note("run_start")

    def on_run_end(self, config, **kwargs):
        note("run_end")

    def on_multirun_start(self, config, **kwargs):
        note("multirun_start")

    def on_multirun_end(self, config, **kwargs):
        note("multirun_end")

    def on_job_end(self, config, job_return, **kwargs):
        note(
            "job_end",
            score=job_return.return_value if job_return.status == JobStatus.COMPLETED else None,
            seed=config.seed,
            model=config.hydra.runtime.choices.model,
            folder=config.hydra.runtime.output_dir,
            overrides=list(job_return.overrides),
        )
