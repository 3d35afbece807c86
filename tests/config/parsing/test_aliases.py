"""None of these tests expands what it loads, so a missing limit fails them without filling the memory."""

from pathlib import Path

import pytest

from kdtui.config.manifests.loader import load_manifests
from kdtui.config.parsing.yaml_reader import as_written, read_documents
from kdtui.config.saved.file import parse_config
from kdtui.model.errors import InputError

TEXT = "x" * 2**16  # 1,024 of these are the limit.
OBJECT = "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: a}\n"
TOO_MUCH_TEXT = "Aliases expand past the limit of 64 MiB"
TOO_MANY_OR_DEEP = "Aliases expand past the limit of 1,000,000 values or 100 levels"


def repeated(item, times):
    return f"[{', '.join([item] * times)}]"


def count_documents(text):
    return len(read_documents(text, "a.yaml", as_written))


@pytest.mark.parametrize(
    "text",
    [
        pytest.param(f"a: &a {TEXT}\nb: {repeated('*a', 1025)}", id="values"),
        pytest.param(f"a: &a {TEXT}\nb: {repeated('{*a : 1}', 1025)}", id="aliases as keys"),
        pytest.param(f"a: &a {{? {TEXT} : 1}}\nb: {repeated('*a', 1025)}", id="a long key"),
        pytest.param(f"a: &a {{k: {TEXT}}}\nb: {repeated('{<<: *a}', 1025)}", id="merges"),
        pytest.param(f"a: &a {{k: {TEXT}}}\nb: &b {{<<: *a}}\nc: {repeated('*b', 1025)}", id="what was merged"),
        pytest.param(f"a: &a {TEXT}\nb: &b {repeated('*a', 33)}\nc: {repeated('*b', 33)}", id="nested"),
        pytest.param(f"a: &a {TEXT}\nb: {repeated('*a', 400)}\n---\n" * 3, id="across documents"),
        pytest.param(f"a: &a x\nb: *a\nc: &a {TEXT}\nd: {repeated('*a', 1025)}", id="an anchor set again"),
        pytest.param(f"a: &a {'🙂' * 2**14}\nb: {repeated('*a', 1025)}", id="bytes, not characters"),
    ],
)
def test_the_text_that_aliases_add_is_limited(text):
    with pytest.raises(InputError, match=TOO_MUCH_TEXT):
        count_documents(text)


def test_aliases_may_add_text_up_to_the_limit():
    assert count_documents(f"a: &a {TEXT}\nb: {repeated('*a', 1024)}") == 1


def test_aliases_may_add_values_up_to_the_limit():
    anchor = f"a: &a {repeated('x', 999)}\n"
    assert count_documents(f"{anchor}b: {repeated('*a', 1000)}") == 1
    with pytest.raises(InputError, match=TOO_MANY_OR_DEEP):
        count_documents(f"{anchor}b: {repeated('*a', 1001)}")


def test_aliases_may_nest_up_to_the_limit():
    anchor = f"a: &a {'[' * 98}{']' * 98}\n"
    assert count_documents(f"{anchor}b: [*a]") == 1
    with pytest.raises(InputError, match=TOO_MANY_OR_DEEP):
        count_documents(f"{anchor}b: [[*a]]")


def test_a_config_is_refused_at_the_line_that_passes_the_limit():
    text = f"specs:\n- name: a\n  watches: a/b\n  context: &a {TEXT}\n  manifests: {repeated('*a', 1025)}"
    with pytest.raises(InputError, match=f"kdtui.yaml:5: {TOO_MUCH_TEXT}"):
        parse_config(text.encode(), Path("kdtui.yaml"), is_project=True)


@pytest.mark.parametrize(
    ("anchored", "limit"),
    [pytest.param(TEXT, TOO_MUCH_TEXT, id="text"), pytest.param(repeated("x", 999), TOO_MANY_OR_DEEP, id="values")],
)
def test_files_that_are_read_together_share_the_limit(tmp_path, anchored, limit):
    files = [tmp_path / f"{number}.yaml" for number in range(5)]
    for file in files:
        file.write_text(f"{OBJECT}a: &a {anchored}\nb: {repeated('*a', 400)}")
    assert len(load_manifests(files[:2]).documents) == 1
    for sources in ([tmp_path], files):
        with pytest.raises(InputError) as caught:
            load_manifests(sources)
        assert str(caught.value) == f"{files[2]}:5: {limit}. Those of the files before it count too."
