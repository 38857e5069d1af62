"""A result's files within a pickle, since its folder may be temporary or on another machine."""

from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

from forecastlab.runs.folder import run_files
from forecastlab.runs.run import Run

Scratch = TemporaryDirectory[str]  # removes its folder once no result refers to it


def new_scratch() -> Scratch:
    return TemporaryDirectory(prefix="forecastlab-", ignore_cleanup_errors=True)


@dataclass(frozen=True)
class PackedRuns:
    study: Path | None  # where they lay, unless that was temporary
    names: list[str]
    files: dict[str, bytes]  # by their paths within the study

    @staticmethod
    def of(runs: list[Run], temporary: bool) -> "PackedRuns":
        study = runs[0].folder.parent
        paths = [file for run in runs for file in run_files(run.folder)]
        paths += [*study.glob(f"data/{runs[0].record.fingerprint}.*"), *study.glob("report/report.html")]
        files = {path.relative_to(study).as_posix(): path.read_bytes() for path in paths}
        return PackedRuns(None if temporary else study, [run.folder.name for run in runs], files)

    def unpacked(self) -> tuple[list[Run], Scratch | None]:
        """In their own study if they are unchanged there, and else in a temporary folder."""
        if self.study and all(map(self._is_in_place, self.files)):
            return [Run.open(self.study / name) for name in self.names], None
        scratch = new_scratch()
        for name, content in self.files.items():
            path = Path(scratch.name, name)
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(content)
        return [Run.open(Path(scratch.name, name)) for name in self.names], scratch

    def _is_in_place(self, name: str) -> bool:
        path = Path(self.study or "", name)
        return path.is_file() and path.read_bytes() == self.files[name]
