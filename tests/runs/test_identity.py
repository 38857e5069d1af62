from forecastlab.cli.config import Composer
from tests.helpers import spec_of

composer = Composer()


def plan(*overrides):
    settings = composer.settings(["data.stops=6", "data.days=10", *overrides])
    return spec_of(settings)


def test_identity_follows_what_changes_a_result():
    base = plan("model=lstm").identity
    same = ["out=elsewhere", "jobs=4", "force=true", "refit=true", "device.threads=1", "study.control=zero"]
    other = ["seed=1", "data.seed=1", "model.hidden=3", "optimizer.lr=0.5", "trainer.epochs=1", "task.horizon=2"]
    assert {plan("model=lstm", override).identity for override in same} == {base}
    assert len({base, *(plan("model=lstm", override).identity for override in other)}) == 1 + len(other)


def test_a_baseline_ignores_the_seed_and_the_training_keys():
    assert plan("model=zero").name == plan("model=zero", "seed=4", "trainer.epochs=1", "optimizer.lr=0.5").name


def test_runs_share_a_task_only_where_they_score_the_same_cells():
    overrides = ("seed=1", "task.lookback=12", "task.horizon=2", "task.stride=2", "data.seed=1")
    first, *rest = (plan("model=zero", override).task_key for override in overrides)
    assert [key == first for key in rest] == [True, False, False, False]
