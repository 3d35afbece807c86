"""Textual's driver, with input that sleeps until a key comes.

Textual's own thread wakes ten times a second, which was a third of an idle dashboard's CPU.
"""

import codecs
import os
import select

from textual import constants
from textual._xterm_parser import XTermParser
from textual.drivers.linux_driver import LinuxDriver

_READ_BYTES = 4096


class SleepingDriver(LinuxDriver):
    _alarm: tuple[int, int] | None = None  # A pipe, to wake the thread when it is to end.

    def start_application_mode(self) -> None:
        self._alarm = self._alarm or os.pipe()
        super().start_application_mode()  # type: ignore[no-untyped-call]

    def disable_input(self) -> None:
        if self._alarm and self._key_thread and self._key_thread.is_alive():
            os.write(self._alarm[1], b".")
        super().disable_input()

    def run_input_thread(self) -> None:
        assert self._alarm
        alarm = self._alarm[0]
        parser = XTermParser(self._debug)
        decoder = codecs.getincrementaldecoder("utf-8")(errors="replace")
        timeout: float | None = None
        while alarm not in (ready := select.select([self.fileno, alarm], [], [], timeout)[0]):
            data = os.read(self.fileno, _READ_BYTES) if ready else b""
            if ready and not data:  # The terminal is gone.
                return
            text = decoder.decode(data)
            for event in [*(parser.feed(text) if text else ()), *parser.tick()]:
                self.process_message(event)
            # Only a silence tells the escape key from the start of a sequence.
            timeout = constants.ESCAPE_DELAY if ready else None
        os.read(alarm, _READ_BYTES)
