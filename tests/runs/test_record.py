import json
from dataclasses import replace

import numpy as np
import pytest

from forecastlab.cli.config import Composer
from forecastlab.core.spec import RunSpec
from forecastlab.data.panel import Panel
from forecastlab.messages.base import Names, Text
from forecastlab.messages.models import EnsembleWeights, NoTrainingExample, SeriesEnded
from forecastlab.runs.files import Damaged
from forecastlab.runs.stored_run import open_run, write_record

PLANNED = RunSpec.of(Composer().settings(["model=zero"]), Panel(np.zeros((20, 1)), ("a",))).blank_run()
NOTES = (SeriesEnded(Names.of(["{a}", *"bcdefg"])), EnsembleWeights({"x": 0.25, "y": 0.75}), Text("{mine}"))
RECORD = replace(PLANNED, notes=NOTES, status="skipped", reason=NoTrainingExample(np.int64(3), 4))


def stored(folder, **changes):
    write_record(folder, RECORD)
    values = json.loads((folder / "result.json").read_text()) | changes
    (folder / "result.json").write_text(json.dumps(values))
    return values


def test_a_record_is_read_back_with_its_kinds_and_fields(tmp_path):
    stored(tmp_path)
    assert vars(replace(open_run(tmp_path), name=RECORD.name, outputs=RECORD.outputs)) == vars(RECORD)


def test_result_json_has_the_sentences_too(tmp_path):
    values = stored(tmp_path)
    assert values["notes"] == [
        "7 series ({a}, b, c, d, e and 2 more) have ended, and are not in forecast.csv.",
        "Weights: y 0.75, x 0.25.",
        "{mine}",
    ]
    assert values["error"].startswith("The 3 training rows hold no example with a horizon of 4.\nLower")


def test_a_kind_from_a_later_release_is_read_as_its_text(tmp_path):
    later = {"kind": "not_yet_known", "fields": {"a": 1}, "text": "Something new."}
    stored(tmp_path, messages={"reason": later, "notes": [later], "warnings": [], "data_warnings": []})
    record = open_run(tmp_path)
    assert (str(record.reason), record.notes) == ("Something new.", (Text("Something new."),))


@pytest.mark.parametrize("change", [{"status": "odd"}, {"task": {}}, {"metrics": 3}, {"messages": None}])
def test_a_record_with_a_wrong_value_is_damaged(tmp_path, change):
    stored(tmp_path, **change)
    with pytest.raises(Damaged, match=r"result\.json"):
        open_run(tmp_path)
