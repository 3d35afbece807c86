import pytest

from kdtui.config.parsing.encoding import decode
from kdtui.config.saved.store import ConfigStore
from kdtui.model.errors import InputError
from tests.support.world import spec

CONFIG = "# Café 🙂\nspecs:\n  - name: web\n    watches: [deploy/web]\n"
ENCODINGS = ["utf-8", "utf-16-le", "utf-16-be", "utf-32-le", "utf-32-be"]
MARKS = [pytest.param("", id="no mark"), pytest.param("\ufeff", id="mark")]


@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("mark", MARKS)
@pytest.mark.parametrize("encoding", ENCODINGS)
def test_a_save_keeps_encoding_byte_order_mark_and_newlines(tmp_path, encoding, mark, newline):
    def stored(text):
        return (mark + text.replace("\n", newline)).encode(encoding)

    path = tmp_path / "config.yaml"
    path.write_bytes(stored(CONFIG))
    ConfigStore(path).save(None, spec("deploy/api", name="api"))
    assert path.read_bytes() == stored(f"{CONFIG}  - name: api\n    watches: [deploy/api]\n")


@pytest.mark.parametrize("text", ["", "\n", "a", "ab"])
@pytest.mark.parametrize("mark", MARKS)
@pytest.mark.parametrize("encoding", ENCODINGS)
def test_the_shortest_files_are_read_too(encoding, mark, text):
    assert decode((mark + text).encode(encoding), "c.yaml")[0] == text


@pytest.mark.parametrize(
    ("data", "name"),
    [
        pytest.param("a\nb\né".encode("latin-1"), "UTF-8", id="Latin-1"),
        pytest.param(b"\xef\xbb\xbfa\nb\n\xe9", "UTF-8", id="after a mark"),
        pytest.param("\ufeffĊ\nb\nc".encode("utf-16-be")[:-1], "UTF-16-BE", id="cut UTF-16"),
    ],
)
def test_bytes_that_are_not_text_are_refused_with_their_line(data, name):
    with pytest.raises(InputError) as caught:
        decode(data, "c.yaml")
    assert str(caught.value) == f"c.yaml:3: This is not {name} text. Save the file as UTF-8."
