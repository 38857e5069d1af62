"""A user's optimizer, schedule or metric: a function or class that the config names by `_target_`."""

import inspect
import json
import pkgutil
import sys
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any, cast

from forecastlab.errors import UserError
from forecastlab.support.code import note_loaded_modules

_NO_ARGUMENTS = ("_target_", "name", "_partial_", "_convert_", "_recursive_")


@dataclass(frozen=True)
class Target:
    """It is imported only where it is used, so a saved model forecasts without it."""

    name: str
    path: str
    arguments: str = "{}"  # as JSON, which can be hashed

    @staticmethod
    def of(value: str | Mapping[str, Any], key: str) -> "Target":
        """From an import path, or from `_target_` with its arguments. `key` is the setting, for a message."""
        values = {"_target_": value} if isinstance(value, str) else value
        if not isinstance(path := values.get("_target_"), str):
            raise UserError(f"{key} has no _target_.", "Set _target_ to the import path of a function or class.")
        arguments = {name: given for name, given in values.items() if name not in _NO_ARGUMENTS}
        name = values.get("name") or path.replace(":", ".").rpartition(".")[2]
        return Target(str(name), path, json.dumps(arguments, sort_keys=True))

    @property
    def keywords(self) -> dict[str, Any]:
        return dict(json.loads(self.arguments))

    def __str__(self) -> str:
        keywords = ",".join(f"{name}={value}" for name, value in self.keywords.items())
        return f"{self.name}({keywords})" if keywords else self.name

    def imported(self, key: str) -> Callable[..., Any]:
        note_loaded_modules()
        try:
            found: Callable[..., Any] = pkgutil.resolve_name(self.path)
        except (ImportError, AttributeError, ValueError) as error:
            remedy = "Run from the folder that holds its module, or add that folder to PYTHONPATH."
            raise UserError(f"{key}: {self.path} cannot be imported: {error}.", remedy) from None
        # A stored config may come from someone else, and must not reach such things as os.system.
        is_standard = str(getattr(found, "__module__", "")).partition(".")[0] in sys.stdlib_module_names
        if is_standard or not (inspect.isfunction(found) or inspect.isclass(found)):
            raise UserError(
                f"{key}: {self.path} is not allowed.", "Name a function or class of your own or a library's."
            )
        return found

    def function(self, key: str, *given: str) -> Callable[..., Any]:
        """To be called with the values that `given` names. A class is first made from the arguments."""
        found = self.imported(key)
        if inspect.isclass(found):
            self.check_call(found, key)
            return cast(Callable[..., Any], found(**self.keywords))
        self.check_call(found, key, *given)
        return partial(found, **self.keywords)

    def check_call(self, function: Callable[..., Any], key: str, *given: str, **more: Any) -> None:
        signature = inspect.signature(function)
        try:
            signature.bind(*given, **self.keywords, **more)
        except TypeError as error:
            call = ", ".join([*given, *(f"{name}=..." for name in self.keywords | more)])
            raise UserError(
                f"{key}: {self.path} cannot be called with ({call}): {error}.",
                f"It takes ({', '.join(signature.parameters)}).",
            ) from None
