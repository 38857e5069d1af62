import pickle
import re
import shlex

import pytest
from hydra.core.override_parser.overrides_parser import OverridesParser

from forecastlab.data.table.advice import Choice, Unsettled
from forecastlab.errors import UserError


def refusal(read, content, **keys):
    with pytest.raises(UserError) as caught:
        read(content, **keys)
    return caught.value


def typed(override):
    """The key and value that reach the settings from a shell."""
    (word,) = shlex.split(override)
    (parsed,) = OverridesParser.create().parse_overrides([word])
    return parsed.key_or_group.removeprefix("data."), parsed.value()


@pytest.mark.parametrize("value", [("Store ID",), ("Price (€)", "a,b"), ("n.p.",), ("?",), ("it's",), ("null",), ()])
def test_advice_can_be_typed_as_it_is_shown(value):
    assert typed(Choice("id", value).override) == ("id", value[0] if len(value) == 1 else list(value))


@pytest.mark.parametrize(
    "content",
    [
        "ds;y\n1;1.234\n2;-\n3;x\n4;5\n5;?\n6;6\n7;7\n",
        "ds,y\n01/02/2024,1\n01/03/2024,2\n01/04/2024,3\n",
        "Shop no,date,y\n" + "".join(f"{shop},2024-01-0{day},{day}.5\n" for shop in (7, 8) for day in range(1, 8)),
        "ds;Köln\n1;2\n2;-\n3;4\n".encode("cp1252"),
    ],
)
def test_following_the_advice_reads_the_file(read, content):
    keys = {}
    for _ in range(5):
        try:
            read(content, **keys)
        except UserError as error:
            keys.update([typed(re.match(r'Set ("[^"]*"|[^ ]*[^ ,.])', error.remedy)[1])])
        else:
            return
    pytest.fail(f"Still refused with {keys}")


def test_a_key_that_fails_is_not_suggested(read, sales):
    remedy = refusal(read, sales.replace("north", "Köln").to_csv(index=False).encode("cp1252")).remedy
    assert "cp1252" in remedy and "utf-16" not in remedy


def test_where_no_key_helps_the_next_fault_is_named(read):
    remedy = refusal(read, "ds,y\n1,4\n2,-\n3,about 5\n4,6\n").remedy
    assert "Set " not in remedy and "'about 5' in line 4" in remedy


def test_the_error_crosses_processes():
    error = Unsettled("Two readings.", "Or mend it.", [Choice("dash", "zero")])
    assert str(pickle.loads(pickle.dumps(error))) == str(error)
