"""Renders a kustomization with the user's own program. Only `-k` on the command line leads here."""

import shutil
import subprocess
import tempfile
from pathlib import Path

from msgspec import Struct

from kdtui.config.parsing.encoding import read_stream
from kdtui.model.errors import InputError

_SECONDS = 120  # It may fetch remote bases.


class Kustomization(Struct, frozen=True):
    folder: Path

    def __str__(self) -> str:
        return f"the rendering of {self.folder}"

    def render(self, largest: int) -> bytes:
        if not self.folder.is_dir():
            raise InputError(f"-k needs a folder with a kustomization, and {self.folder} is not a folder.")
        command = _command()
        name = " ".join(command)
        with tempfile.TemporaryFile() as output:
            try:
                # From inside the folder, so that its name is never taken for a flag or a URL.
                done = subprocess.run(
                    [*command, "."],
                    cwd=self.folder,
                    stdin=subprocess.DEVNULL,
                    stdout=output,
                    stderr=subprocess.PIPE,
                    timeout=_SECONDS,
                )
            except subprocess.TimeoutExpired:
                raise InputError(f"{name} did not render {self.folder} within {_SECONDS} s.") from None
            except OSError as error:
                raise InputError(f"Cannot run {name}: {error.strerror}.") from None
            if done.returncode:
                raise InputError(f"{name} cannot render {self.folder}:\n{done.stderr.decode(errors='replace').strip()}")
            output.seek(0)
            return read_stream(output, str(self), largest)


def _command() -> list[str]:
    for program, verb in (("kustomize", "build"), ("kubectl", "kustomize")):
        if shutil.which(program):
            return [program, verb]
    raise InputError("-k needs kustomize or kubectl, and neither is on the PATH.")
