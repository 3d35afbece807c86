import pytest

from kdtui.model.errors import InputError
from kdtui.model.forward import Forward


@pytest.mark.parametrize(
    ("text", "local", "remote", "address"),
    [
        ("8080", 8080, 8080, ""),
        ("8080:80", 8080, 80, ""),
        (":80", 0, 80, ""),
        ("8080:http", 8080, "http", ""),
        ("http", 0, "http", ""),
        ("8080:", 8080, 0, ""),
        ("0.0.0.0:80:81", 80, 81, "0.0.0.0"),
        ("[::1]::81", 0, 81, "::1"),
    ],
)
def test_how_forwards_are_written(text, local, remote, address):
    assert (
        Forward.parse(text)
        == Forward(local=local, remote=remote, address=address)
        == Forward.parse(str(Forward.parse(text)))
    )


@pytest.mark.parametrize("text", ["", ":", "http:80", "80:70000", "80/udp", "1:2:3:4", "80: 81"])
def test_bad_forwards(text):
    with pytest.raises(InputError):
        Forward.parse(text)
