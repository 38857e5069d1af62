"""Share study.time_limit among a comparison's candidates, its refits, and the blend and report that must follow."""

import time
from dataclasses import dataclass, replace

from forecastlab.core.spec import RunSpec
from forecastlab.runs.run import Run

_SAFE_MODELS = ("seasonal_naive", "persistence")  # in order of preference; they serve any series
# The blend and the report take that long, and as long as that many baselines.
_CLOSING_SECONDS, _CLOSING_RUNS = 8.0, 7.0
_CANDIDATES_SHARE = 0.8  # of the time before the blend and the report; the refits get the rest
_BASELINE_PRICE = 6.0  # in the running order a baseline counts as this many times as costly, since it adds little
_REFIT_MARGIN = 1.3  # a refit has more rows than the fit


@dataclass
class TimeLimit:
    end: float  # as `time.time()` counts
    baseline_seconds: float  # the estimate for the cheapest run
    safe: list[RunSpec]  # they run whatever the time, so that there is always a forecast
    begun: float
    estimated: float = 1.0  # of the runs so far; the first second makes the pace start at 1
    taken: float = 1.0

    @staticmethod
    def of(seconds: float, suitable: list[RunSpec]) -> "TimeLimit":
        started = min((spec.options.started for spec in suitable), default=time.time())
        cheapest = min((spec.seconds for spec in suitable), default=0.0)
        return TimeLimit(started + seconds, cheapest, _safest_of_each_task(suitable), time.time())

    @property
    def pace(self) -> float:
        """How much longer than estimated this machine takes."""
        return self.taken / self.estimated

    @property
    def refits_end(self) -> float:
        return self.end - self.pace * (_CLOSING_SECONDS + _CLOSING_RUNS * self.baseline_seconds)

    def in_order(self, specs: list[RunSpec]) -> list[RunSpec]:
        """A further baseline adds little, so the cheapest models go before it."""

        def priority(spec: RunSpec) -> tuple[bool, int, float]:
            price = spec.seconds * (_BASELINE_PRICE if spec.model.traits.baseline else 1)
            return spec not in self.safe, spec.options.job.seed, price

        return sorted(specs, key=priority)

    def bound(self, spec: RunSpec) -> RunSpec:
        if spec in self.safe:
            return spec
        deadline = self.begun + _CANDIDATES_SHARE * (self.refits_end - self.begun)
        return replace(spec, deadline=deadline, seconds_needed=self.pace * spec.seconds)

    def bound_refit(self, spec: RunSpec, run: Run) -> RunSpec:
        return replace(spec, deadline=self.refits_end, seconds_needed=self._refit_seconds(run))

    def has_time_to_refit(self, run: Run) -> bool:
        return time.time() + self._refit_seconds(run) <= self.refits_end

    def observe(self, spec: RunSpec, seconds: float) -> None:
        self.estimated += spec.seconds
        self.taken += seconds

    def _refit_seconds(self, run: Run) -> float:
        return _REFIT_MARGIN * (run.fit_seconds - run.compile_seconds) + self.pace * self.baseline_seconds


def _safest_of_each_task(specs: list[RunSpec]) -> list[RunSpec]:
    def preference(spec: RunSpec) -> tuple[int, bool, float]:
        model = spec.model_name
        return _SAFE_MODELS.index(model) if model in _SAFE_MODELS else len(_SAFE_MODELS), model == "zero", spec.seconds

    best: dict[tuple[object, str], RunSpec] = {}
    for spec in sorted(specs, key=preference):
        best.setdefault((spec.store, spec.task_key), spec)
    return list(best.values())
