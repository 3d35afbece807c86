"""A program in a pseudo-terminal, and the screen that a user would see."""

import fcntl
import os
import select
import struct
import subprocess
import termios
import time

import pyte

from tests.support.command import KDTUI


class Terminal:
    def __init__(self, words, environment=None, size=(160, 45), program=KDTUI, stdin=None):
        self._screen = pyte.Screen(*size)
        self._stream = pyte.ByteStream(self._screen)
        self.raw = bytearray()
        self._master, self._slave = os.openpty()
        fcntl.ioctl(self._slave, termios.TIOCSWINSZ, struct.pack("HHHH", size[1], size[0], 0, 0))
        self.settings_before = self.settings
        inherited = {name: value for name, value in os.environ.items() if name not in ("COLUMNS", "LINES")}
        self.process = subprocess.Popen(
            [program, *map(str, words)],
            env=inherited | {"TERM": "xterm-256color", "LANG": "C.UTF-8"} | (environment or {}),
            stdin=stdin or self._slave,
            stdout=self._slave,
            stderr=self._slave,
            start_new_session=True,
            preexec_fn=lambda: fcntl.ioctl(1, termios.TIOCSCTTY, 0),
        )

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.kill()
        self.process.wait()
        os.close(self._master)
        os.close(self._slave)

    @property
    def settings(self):
        return termios.tcgetattr(self._slave)

    @property
    def text(self):
        rows = (self._screen.buffer[y] for y in range(self._screen.lines))
        return "\n".join("".join(row[x].data for x in range(self._screen.columns)) for row in rows)

    def resize(self, columns, rows):
        self._screen.resize(rows, columns)
        fcntl.ioctl(self._slave, termios.TIOCSWINSZ, struct.pack("HHHH", rows, columns, 0, 0))

    def press(self, keys):
        self.send(keys.encode())

    def send(self, data):
        os.write(self._master, data)

    def read(self, seconds):
        """Whether anything came."""
        if ready := select.select([self._master], [], [], seconds)[0]:
            self.raw += (data := os.read(self._master, 2**16))
            self._stream.feed(data)
        return bool(ready)

    def until(self, condition, seconds=90):
        deadline = time.monotonic() + seconds
        while not (value := condition(self.text)):
            assert time.monotonic() < deadline, f"never came true\n{self.text}"
            self.read(0.05)
            for _ in range(50):
                if not self.read(0):
                    break
        return value

    def shows(self, *texts):
        self.until(lambda screen: all(text in screen for text in texts))

    def exit_code(self):
        self.until(lambda _: self.process.poll() is not None)
        while self.read(0):
            pass
        return self.process.returncode
