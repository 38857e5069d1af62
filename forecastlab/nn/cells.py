"""The public recurrent layers. They have PyTorch's formulas, and its weights' shapes and order."""

from tinygrad import Tensor

from forecastlab.errors import UserError
from forecastlab.nn.recurrent import gru_states, lstm_states


class _Cell:
    _gates: int

    def __init__(self, input_size: int, hidden_size: int) -> None:
        bound, rows = hidden_size**-0.5, self._gates * hidden_size
        self.weight_ih = Tensor.uniform(rows, input_size, low=-bound, high=bound)
        self.weight_hh = Tensor.uniform(rows, hidden_size, low=-bound, high=bound)
        self.bias_ih, self.bias_hh = (Tensor.uniform(rows, low=-bound, high=bound) for _ in range(2))

    def __call__(self, x: Tensor) -> Tensor:
        """[..., step, input] -> the state after each step [..., step, hidden]. The state starts at zero."""
        if x.ndim < 2 or x.shape[-1] != self.weight_ih.shape[1]:
            raise UserError(
                f"The {type(self).__name__} was given a tensor of shape {x.shape}.",
                f"It must be [..., step, {self.weight_ih.shape[1]}].",
            )
        return self._states(x.float().reshape(-1, *x.shape[-2:])).reshape(*x.shape[:-1], -1)

    def _states(self, x: Tensor) -> Tensor:
        raise NotImplementedError


class LSTM(_Cell):
    """PyTorch's LSTM. It maps [..., step, input] to the state after each step, [..., step, hidden]."""

    _gates = 4

    def _states(self, x: Tensor) -> Tensor:
        return lstm_states(x, self.weight_ih.T, self.weight_hh.T, self.bias_ih + self.bias_hh, x.max_shape[1], True)


class GRU(_Cell):
    """PyTorch's GRU, with the shapes of `LSTM`."""

    _gates = 3

    def _states(self, x: Tensor) -> Tensor:
        return gru_states(x.linear(self.weight_ih.T, self.bias_ih), self.weight_hh.T, self.bias_hh)
