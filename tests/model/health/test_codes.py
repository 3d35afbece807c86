import re
from pathlib import Path

from kdtui.model.verdict import Code


def test_the_manual_lists_exactly_the_codes_of_the_source():
    table = (
        (Path(__file__).parents[3] / "docs/reference/health.md")
        .read_text()
        .partition("| Code |")[2]
        .partition("\n\n")[0]
    )
    first_cells = re.findall(r"^\| (`.+?) \|", table, re.MULTILINE)
    assert set(re.findall(r"`(.+?)`", " ".join(first_cells))) == set(Code)
