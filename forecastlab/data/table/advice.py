"""Errors that a key settles. Each key is tried on the data before it is suggested."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

from forecastlab.errors import UserError

_MOST_READINGS = 16


@dataclass(frozen=True)
class Choice:
    key: str  # within the group `data`
    value: str | int | bool | tuple[str, ...]
    when: str = ""  # such as "if each row is a series"

    @property
    def override(self) -> str:
        """As it is typed in a shell."""
        if isinstance(self.value, tuple):
            items = list(map(_quoted, self.value))
            text = items[0] if len(items) == 1 else f"[{','.join(items)}]"
        else:
            text = str(self.value).lower()
        return f'"data.{self.key}={text}"' if "'" in text else f"data.{self.key}={text}"


class Unsettled(UserError):
    """One of the `choices` may settle it. `otherwise` says what else can be done."""

    def __init__(self, cause: str, otherwise: str = "", choices: Sequence[Choice] = ()) -> None:
        offers = ", or ".join(f"{choice.override} {choice.when}".strip() for choice in choices)
        super().__init__(cause, f"Set {offers}. {otherwise}".strip() if choices else otherwise)
        self.otherwise, self.choices = otherwise, choices


def with_tried_advice(error: Unsettled, read: Callable[[dict[str, Any]], object]) -> UserError:
    """With only the choices that let `read` succeed, at once or after further advice. `read` takes the changed keys."""
    trials = _AdviceTrials(read)
    faults = [trials.fault_after(choice, {}) for choice in error.choices]
    working = [choice for choice, fault in zip(error.choices, faults, strict=True) if fault is None]
    if working or not faults:
        return Unsettled(error.cause, error.otherwise, working)
    assert faults[0] is not None
    dead_end = f"With {error.choices[0].override} it is still refused: {faults[0].cause}"
    return UserError(error.cause, f"{error.otherwise} {dead_end}".strip())


@dataclass
class _AdviceTrials:
    read: Callable[[dict[str, Any]], object]
    tried: list[dict[str, Any]] = field(default_factory=list)

    def fault_after(self, choice: Choice, earlier: dict[str, Any]) -> UserError | None:
        """What no further advice mends."""
        keys = earlier | {choice.key: choice.value}
        self.tried.append(keys)
        try:
            self.read(keys)
        except Unsettled as fault:
            for further in fault.choices:
                is_new = further.key not in keys or (further.key == "missing" and keys["missing"] != further.value)
                if is_new and len(self.tried) < _MOST_READINGS and self.fault_after(further, keys) is None:
                    return None
            return fault
        except UserError as fault:
            return fault
        return None


def _quoted(text: str) -> str:
    if re.fullmatch(r"[A-Za-z_][A-Za-z0-9_.-]*", text) and text.lower() not in ("null", "true", "false", "nan", "inf"):
        return text
    return "'" + re.sub(r"""(['"$`])""", r"\\\1", text) + "'"
