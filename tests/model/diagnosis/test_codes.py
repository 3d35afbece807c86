import ast
import re
from pathlib import Path

from kdtui.model.diagnosis.pods import NOT_READY

ROOT = Path(__file__).parents[3]


def strings_in(expression):
    """A code is a literal, a choice between two, or a constant of the rules."""
    match expression:
        case ast.Constant(value=code):
            return {code}
        case ast.IfExp(body=one, orelse=other):
            return strings_in(one) | strings_in(other)
        case ast.Name(id="NOT_READY"):
            return {NOT_READY}
    raise AssertionError(f"cannot tell the code of {ast.unparse(expression)}")


def test_the_manual_lists_exactly_the_codes_of_the_source():
    nodes = (node for path in ROOT.glob("kdtui/model/**/*.py") for node in ast.walk(ast.parse(path.read_text())))
    calls = [node for node in nodes if isinstance(node, ast.Call) and getattr(node.func, "id", "") == "Diagnosis"]
    in_source = {code for call in calls for code in strings_in(call.args[0])}
    table = (ROOT / "docs/ready.md").read_text().partition("| Code |")[2]
    first_cells = re.findall(r"^\| (`.+?) \|", table, re.MULTILINE)
    assert set(re.findall(r"`(.+?)`", " ".join(first_cells))) == in_source
