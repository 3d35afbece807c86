import pytest

from kdtui.model.errors import InputError
from kdtui.model.kubernetes.selector import Selector

LABELS = {"app": "web", "example.com/tier": "front", "empty": "", "rank": "7"}


@pytest.mark.parametrize(
    ("text", "matches"),
    [
        ("", True),
        ("app=web", True),
        ("app==web", True),
        (" app = web , rank ", True),
        ("app=web,rank=8", False),
        ("app!=web", False),
        ("absent!=web", True),
        ("app in (db, web)", True),
        ("app in(db)", False),
        ("app notin (db,web)", False),
        ("absent notin (a),example.com/tier in (front,back)", True),
        ("!absent", True),
        ("! app", False),
        ("empty=", True),
        ("empty in ()", True),
        ("absent=", False),
        ("rank>6,rank<8", True),
        ("rank>7", False),
        ("app<9", False),
    ],
)
def test_the_grammar_of_kubectl(text, matches):
    selector = Selector.parse(text)
    assert selector.matches(LABELS) is matches
    assert Selector.parse(str(selector)) == selector


@pytest.mark.parametrize(
    "text",
    ["app in web", "app in (a", "=web", "a=b,", "a=b c", "a=-b", "a>x", "a===b", "a/b/c", "é=1", "a" * 64, "a=b\n!"],
)
def test_a_bad_selector_is_refused_with_an_example(text):
    with pytest.raises(InputError, match="Write it like"):
        Selector.parse(text)
