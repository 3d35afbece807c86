import ast
import re
from pathlib import Path

ROOT = Path(__file__).parents[3]


def strings_in(expression, module):
    """A code is a literal, a choice between two, or a name for one of those in the same module."""
    match expression:
        case ast.Constant(value=code):
            return {code}
        case ast.IfExp(body=one, orelse=other):
            return strings_in(one, module) | strings_in(other, module)
        case ast.Name(id=name):
            assignments = (node for node in ast.walk(module) if isinstance(node, ast.Assign))
            values = [node.value for node in assignments if ast.unparse(node.targets[0]) == name]
            if values:
                return {code for value in values for code in strings_in(value, module)}
    raise AssertionError(f"cannot tell the code of {ast.unparse(expression)}")


def codes_in(path):
    module = ast.parse(path.read_text())
    calls = (node for node in ast.walk(module) if isinstance(node, ast.Call) and ast.unparse(node.func) == "Diagnosis")
    return {code for call in calls for code in strings_in(call.args[0], module)}


def test_the_manual_lists_exactly_the_codes_of_the_source():
    in_source = {code for path in ROOT.glob("kdtui/model/**/*.py") for code in codes_in(path)}
    table = (ROOT / "docs/ready.md").read_text().partition("| Code |")[2]
    first_cells = re.findall(r"^\| (`.+?) \|", table, re.MULTILINE)
    assert set(re.findall(r"`(.+?)`", " ".join(first_cells))) == in_source
