"""What every message is, and how it is stored. `str(message)` puts it into words."""

import json
import re
from collections.abc import Iterable
from dataclasses import asdict, dataclass
from functools import cache
from typing import Any, ClassVar, Self, TypeVar, dataclass_transform

from pydantic import TypeAdapter

M = TypeVar("M")
KINDS: dict[str, type["Message"]] = {}


@dataclass(frozen=True)
class Names:
    """The first few of a list that may be long, and its length."""

    first: tuple[str, ...]
    count: int

    @staticmethod
    def of(names: Iterable[str], most: int = 5) -> "Names":
        listed = list(map(str, names))
        return Names(tuple(listed[:most]), len(listed))

    def __str__(self) -> str:
        text = ", ".join(self.first)
        if self.count > len(self.first):
            text += f" and {self.count - len(self.first):,} more"
        return text


def some(names: Iterable[str], most: int = 5) -> str:
    """Such as `a, b and 12 more`."""
    return str(Names.of(names, most))


@dataclass_transform(frozen_default=True)
class Message:
    """A subclass is a frozen dataclass of plain values, and `words` is a format string over its fields.

    Runs store its fields and its kind, which is the class's name in snake case: renaming either needs a migration.
    """

    kind: ClassVar[str]
    words: ClassVar[str]

    def __init_subclass__(cls) -> None:
        cls.kind = re.sub(r"(?<!^)(?=[A-Z])", "_", cls.__name__).lower()
        KINDS[cls.kind] = cls

    def __new__(cls, *args: Any, **kwargs: Any) -> Self:
        return super().__new__(as_dataclass(cls))

    def __str__(self) -> str:
        return self.words.format(**vars(self))


class Text(Message):
    """A sentence that came as words: from a user's own model, or from a run of format 1."""

    text: str
    words = "{text}"


class Reason(Message):
    """Why a run did not finish, and in `advice` what the user can do about it."""

    advice: ClassVar[str] = ""

    @property
    def cause(self) -> str:
        return self.words.format(**vars(self))

    @property
    def remedy(self) -> str:
        return self.advice.format(**vars(self))

    def __str__(self) -> str:
        return f"{self.cause}\n{self.remedy}".strip()


class StatedReason(Reason):
    """A reason that came as words, as an exception's does."""

    problem: str
    fix: str = ""
    words = "{problem}"
    advice = "{fix}"


def as_dataclass(kind: type[M]) -> type[M]:
    """A kind becomes a dataclass on its first use: making all of them would add a tenth of a second to every start."""
    if "__dataclass_fields__" not in vars(kind):
        dataclass(frozen=True)(kind)
    return kind


def to_stored(message: Message) -> dict[str, Any]:
    """As JSON values. The text serves a reader that does not know the kind."""
    fields = json.dumps(asdict(message), default=lambda number: number.item())  # type: ignore[call-overload]
    return {"kind": message.kind, "fields": json.loads(fields), "text": str(message)}


def as_message(value: Message | dict[str, Any] | str) -> Message:
    """From a message, its stored form, or a plain sentence."""
    if isinstance(value, Message):
        return value
    if isinstance(value, str):
        return Text(value)
    if value["kind"] not in KINDS:  # a later release may add kinds
        return Text(value["text"])
    return _reader(value["kind"]).validate_python(value["fields"])


@cache
def _reader(kind: str) -> TypeAdapter[Message]:
    return TypeAdapter(as_dataclass(KINDS[kind]))


def counted(count: int, noun: str) -> str:
    return f"1 {noun}" if count == 1 else f"{count:,} {noun}s"
