"""The typed record of a run, which is stored as result.json."""

from dataclasses import asdict, dataclass, field, fields, replace
from functools import cache
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, InstanceOf, TypeAdapter

from forecastlab.data.task import Task
from forecastlab.messages.base import Message, Reason, StatedReason, as_message, to_stored
from forecastlab.runs.identity import folder_name
from forecastlab.support.settings import Settings

Status = Literal["finished", "failed", "skipped"]
Scores = dict[str, int | float | None]  # by metric, None where it is undefined; and the counts of cells
Messages = tuple[Annotated[InstanceOf[Message], BeforeValidator(as_message)], ...]
_MESSAGE_LISTS = ("notes", "warnings", "data_warnings")


def _as_reason(stored: dict[str, Any]) -> Reason:
    message = as_message(stored)
    return message if isinstance(message, Reason) else StatedReason(str(message))


@dataclass(frozen=True, kw_only=True)
class RunRecord:
    # Known before the run starts.
    model: str  # the name of its config, such as diffusion_road
    data: Annotated[str, BeforeValidator(lambda name: str(name or "data"))]  # the name of its config
    seed: int
    identity: str
    fingerprint: str  # of the data
    task: Task
    task_key: str  # equal for runs that may be ranked together
    settings: Settings  # the config groups that affect the result
    baseline: bool
    deterministic: bool
    pretrained: bool
    looks_ahead: bool  # it can forecast beyond the data, unlike forecasts that were made elsewhere
    versions: dict[str, str]
    command: str = ""
    protocol: str = ""  # the study whose settings it ran with, in place of the model's own
    data_end: str = ""  # the time of its last row
    data_warnings: Messages = ()

    # How it came out.
    status: Status = "failed"
    reason: Annotated[InstanceOf[Reason], BeforeValidator(_as_reason)] | None = None  # why it did not finish
    parameters: int = 0
    fit_seconds: float = 0.0
    compile_seconds: float = 0.0  # a part of fit_seconds
    latency_seconds: float | None = None  # to forecast one series from one origin
    metrics: dict[str, Scores] = field(default_factory=dict)  # by split
    scored_by_median: bool = False  # its absolute errors are those of its median, and not of the column `mean`
    refit: bool = False  # it was fitted again on all rows
    delivered: bool = False  # its forecast has been reconciled, and has its totals
    notes: Messages = ()
    warnings: Messages = ()

    # Set as it is stored.
    files: dict[str, int] = field(default_factory=dict)  # the size of each file that a later command reads
    hashes: dict[str, str] = field(default_factory=dict)  # of the files that people open, to notice their edits
    finished_at: str = ""

    @property
    def kind(self) -> str:
        """The stable name of a built-in model, such as diffusion, or the import path of a user's."""
        return self.settings["model"].get("_target_", "")

    @property
    def effective_seed(self) -> int | None:
        """None where the seed changes nothing."""
        return None if self.deterministic else self.seed

    @property
    def folder_name(self) -> str:
        return folder_name(self.model, self.effective_seed, self.identity)

    @property
    def ranked(self) -> bool:
        return "validation" in self.metrics

    def unfinished(self, status: Status, reason: Reason) -> "RunRecord":
        return replace(self, status=status, reason=reason)

    def to_json(self) -> dict[str, Any]:
        """`messages` is what is read back. Beside it stand the sentences, for people and their scripts."""
        values = {each.name: getattr(self, each.name) for each in fields(self) if each.name != "reason"}
        messages: dict[str, Any] = {"reason": self.reason and to_stored(self.reason)}
        for key in _MESSAGE_LISTS:
            messages[key] = [to_stored(message) for message in values[key]]
            values[key] = [str(message) for message in values[key]]
        derived = {"error": self.reason and str(self.reason), "backtested": self.task.backtested, "ranked": self.ranked}
        return values | derived | {"task": asdict(self.task), "messages": messages}

    @staticmethod
    def from_json(values: dict[str, Any]) -> "RunRecord":
        """Raises KeyError or ValueError where the values are no record."""
        return _reader().validate_python(values | {"status": values["status"]} | values["messages"])


@cache
def _reader() -> TypeAdapter[RunRecord]:
    return TypeAdapter(RunRecord)
