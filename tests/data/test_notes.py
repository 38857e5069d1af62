import json

import numpy as np
import pytest

from forecastlab.data.panel import Panel
from forecastlab.data.summary import named
from forecastlab.messages.base import Names, Text
from forecastlab.messages.data import EdgeMatrixRead, IsolatedSeries, M4Credit, TargetLeak

TARGET, IDS = np.ones((3, 2)), ("a", "b")


@pytest.mark.parametrize(
    "note",
    [
        M4Credit(),
        IsolatedSeries(Names.of("abcdefg")),
        EdgeMatrixRead("edges.csv", None, True, None),
        TargetLeak(("casual", "registered"), 0.99),
    ],
)
def test_a_stored_panel_keeps_its_notes_kinds_and_fields(note):
    arrays, facts = Panel(TARGET, IDS, notes=(note,), warnings=(note,)).parts()
    back = Panel.from_parts(arrays, json.loads(json.dumps(facts)))
    assert back.notes == back.warnings == (note,)


def test_sentences_from_a_users_source_or_an_older_run_become_messages():
    panel = Panel(TARGET, IDS, notes=("From {our} tills.",))
    assert panel.notes == (Text("From {our} tills."),)
    arrays, facts = panel.parts()
    facts["about"]["warnings"] = ["Old words."]
    assert Panel.from_parts(arrays, facts).warnings == (Text("Old words."),)


def test_named_gives_the_chosen_ids():
    assert named(Panel(TARGET, IDS), np.array([False, True])) == Names(("b",), 1)
