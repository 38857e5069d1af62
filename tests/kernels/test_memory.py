import numpy as np

from forecastlab.kernels.launching.memory import alias, is_stored, read, stored
from forecastlab.kernels.runtime.device import running_on
from forecastlab.support.settings import DeviceSettings


def test_assigning_to_an_alias_changes_the_original():
    with running_on(DeviceSettings()):
        original = stored(np.ones(3))
        doubled = alias(original).assign(original * 2)
        assert is_stored(original) and not is_stored(original + 1)
        doubled.realize()
        assert read(original).tolist() == [2, 2, 2]
