"""Start a fit from another run's weights."""

from forecastlab.data.task import Task
from forecastlab.errors import UserError
from forecastlab.messages.base import some
from forecastlab.models.base import InitialWeights
from forecastlab.models.training.compiled import WEIGHT, CompiledNetwork
from forecastlab.models.training.contract import Recipe


def start_from(initial: InitialWeights, compiled: CompiledNetwork, recipe: Recipe, task: Task) -> None:
    theirs = {
        name.removeprefix(WEIGHT): values.shape
        for name, values in initial.state.arrays.items()
        if name.startswith(WEIGHT)
    }
    ours = {name: tensor.shape for name, tensor in compiled.parameters.items()}
    differing = [
        f"{name} is {theirs.get(name, 'absent')} in that run and {ours.get(name, 'absent')} in this one"
        for name in ours | theirs
        if theirs.get(name) != ours.get(name)
    ]
    if differing:
        raise UserError(
            f"The weights of trainer.init_from do not fit this network: {some(differing)}.",
            f"Use that run's model keys, its task.lookback={initial.task.lookback} and "
            f"task.horizon={initial.task.horizon}, and as many covariates.",
        )
    # Equal shapes may still mean other things, which only training would correct.
    has_quantiles = initial.loss == "quantile" or (initial.loss is None and initial.gave_quantiles)
    if not recipe.epochs and (
        recipe.loss != initial.loss or (has_quantiles and task.quantiles != initial.task.quantiles)
    ):
        raise UserError(
            "The weights of trainer.init_from were trained for another trainer.loss or other task.quantiles.",
            "Use that run's, or train with trainer.epochs above 0.",
        )
    compiled.restore(initial.state.arrays)
