"""Remember what was worked out from a panel, since every run of a study asks for the same.

Unlike `functools.lru_cache`, these caches never keep a panel alive: what they hold goes when the panel goes.
"""

from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from functools import wraps
from threading import RLock
from typing import Any, Concatenate, ParamSpec, Protocol, TypeVar
from weakref import ReferenceType, WeakKeyDictionary, ref

_RESULTS_A_FUNCTION = 6  # for one panel
_HELD_BYTES, _FEWEST_HELD = 200_000_000, 2  # of the targets that were derived from one data set


class _Panel(Protocol):
    @property
    def target(self) -> Any: ...


Arguments = ParamSpec("Arguments")
AnyPanel = TypeVar("AnyPanel", bound=_Panel)
Result = TypeVar("Result")


@dataclass(eq=False)
class _Memo:
    """The results for one panel. That of a derived panel outlives it, and serves again when it is made anew."""

    source: ReferenceType[Any]  # the data set: the panel itself, or the one that it was derived from
    results: dict[Callable[..., Any], dict[Hashable, Any]] = field(default_factory=dict)
    panel: ReferenceType[Any] | None = None  # of a derived panel, once it was made


_memos: WeakKeyDictionary[Any, _Memo] = WeakKeyDictionary()
_held: WeakKeyDictionary[Any, dict[Any, None]] = WeakKeyDictionary()  # by data set; the latest used comes last
_lock = RLock()


def per_panel(
    function: Callable[Concatenate[AnyPanel, Arguments], Result],
) -> Callable[Concatenate[AnyPanel, Arguments], Result]:
    """Cache a function of a panel and hashable arguments. Its result must be small, and must not hold the panel."""

    @wraps(function)
    def cached(panel: AnyPanel, /, *args: Arguments.args, **keys: Arguments.kwargs) -> Result:
        return _remembered(panel, function, (*args, *keys.items()), lambda: function(panel, *args, **keys))

    return cached


def derived_panel(
    function: Callable[Concatenate[AnyPanel, Arguments], AnyPanel],
) -> Callable[Concatenate[AnyPanel, Arguments], AnyPanel]:
    """Cache a function that makes a panel from a panel, and is quick.

    Of large panels only the latest few are held. The others are made again, and keep their `per_panel` results.
    """

    @wraps(function)
    def cached(panel: AnyPanel, /, *args: Arguments.args, **keys: Arguments.kwargs) -> AnyPanel:
        source = _memo_of(panel).source
        memo = _remembered(panel, function, (*args, *keys.items()), lambda: _Memo(source))
        made: AnyPanel | None = memo.panel() if memo.panel else None
        if made is None:
            made = function(panel, *args, **keys)
            memo.panel = ref(made)
            with _lock:
                _memos.setdefault(made, memo)  # a function that changes nothing returns the panel itself
        if made is not panel and (data_set := source()) is not None:
            _hold(data_set, made)
        return made

    return cached


def release_derived(data_set: _Panel) -> None:
    """Before work that needs much memory, and few of the panels that were derived from this one."""
    with _lock:
        _held.pop(data_set, None)


def _memo_of(panel: _Panel) -> _Memo:
    with _lock:
        if panel not in _memos:
            _memos[panel] = _Memo(ref(panel))
        return _memos[panel]


def _remembered(panel: _Panel, function: Callable[..., Any], key: Hashable, make: Callable[[], Result]) -> Result:
    with _lock:
        results: dict[Hashable, Result] = _memo_of(panel).results.setdefault(function, {})
        if key in results:
            results[key] = results.pop(key)  # the latest used comes last
            return results[key]
    result = make()
    with _lock:
        results[key] = result
        if len(results) > _RESULTS_A_FUNCTION:
            del results[next(iter(results))]
    return result


def _hold(data_set: _Panel, derived: _Panel) -> None:
    with _lock:
        held = _held.setdefault(data_set, {})
        held[derived] = held.pop(derived, None)
        while len(held) > _FEWEST_HELD and sum(each.target.nbytes for each in held) > _HELD_BYTES:
            del held[next(iter(held))]
