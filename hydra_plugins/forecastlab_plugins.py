"""forecastlab's sweeper and launcher. Hydra loads plugins only from this namespace package.

Every Hydra application in the environment imports this file, so it imports forecastlab only when it is used.
"""

from collections.abc import Sequence
from typing import Any

from hydra.core.utils import JobReturn
from hydra.plugins.launcher import Launcher
from hydra.plugins.sweeper import Sweeper
from hydra.types import HydraContext
from omegaconf import DictConfig


class StudySweeper(Sweeper):
    """Runs a sweep as a study. It lists a grid itself, and asks any other sweeper for one batch after another."""

    def __init__(self, **_: Any) -> None:
        """The arguments are the chosen sweeper's, and are read from the config."""

    def setup(self, *, hydra_context: HydraContext, task_function: Any, config: DictConfig) -> None:
        self.hydra_context, self.config = hydra_context, config

    def sweep(self, arguments: list[str]) -> None:
        from forecastlab.cli.application import run_sweep

        assert self.config is not None and self.hydra_context is not None
        run_sweep(self.config, self.hydra_context)


class TrialLauncher(Launcher):
    """Hands a search's batches to its study. Its task function takes the overrides of a whole batch."""

    def setup(self, *, hydra_context: HydraContext, task_function: Any, config: DictConfig) -> None:
        self.run_batch = task_function

    def launch(self, job_overrides: Sequence[Sequence[str]], initial_job_idx: int) -> Sequence[JobReturn]:
        return self.run_batch(job_overrides)
