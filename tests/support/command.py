"""The installed command, run as a script would run it."""

import json
import os
import signal
import subprocess
import sys
import tempfile
from pathlib import Path

from tests.support.waiting import until

KDTUI = os.environ.get("KDTUI_COMMAND") or str(Path(sys.executable).parent / "kdtui")


def kdtui(*words, environment=None, stdin=None):
    done = subprocess.run(
        [KDTUI, *map(str, words)],
        env=os.environ | (environment or {}),
        input=stdin or "",
        capture_output=True,
        encoding="utf-8",
        timeout=110,
    )
    own_lines = (line for line in done.stderr.splitlines() if not line.startswith("    "))  # A story quotes traces.
    assert not any("Traceback" in line for line in own_lines), done.stderr
    return done


class Command:
    """A command that goes on running, with its output so far."""

    def __init__(self, words, environment=None):
        self._out, self._err = tempfile.TemporaryFile(), tempfile.TemporaryFile()  # noqa: SIM115
        self.process = subprocess.Popen(
            [KDTUI, *map(str, words)],
            env=os.environ | (environment or {}),
            stdin=subprocess.DEVNULL,
            stdout=self._out,
            stderr=self._err,
            preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),  # A background job inherits it ignored.
        )

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.kill()
        self.process.wait()
        with self._out, self._err:
            assert "Traceback" not in self.stderr, self.stderr

    @property
    def stdout(self):
        return _whole_lines(self._out)

    @property
    def stderr(self):
        return _whole_lines(self._err)

    @property
    def lines(self):
        return self.stdout.splitlines()

    def records(self, kind=None):
        return [record for line in self.lines if (record := json.loads(line)).get("type") == kind]

    def until(self, condition):
        return until(condition, explain=lambda: f"{self.stdout[-2000:]}\n{self.stderr[-2000:]}")

    def exit_code(self):
        self.until(lambda: self.process.poll() is not None)
        return self.process.returncode


def _whole_lines(file):
    data = os.pread(file.fileno(), os.fstat(file.fileno()).st_size, 0)
    return data[: data.rfind(b"\n") + 1].decode(errors="replace")
