"""Tells which lines of one container go on with the record before them."""

from collections.abc import Sequence

from kdtui.model.logs import MESSAGE


class Grouper:
    """It is given all lines of one container, in their order, in batches that may end anywhere."""

    def continuations(self, lines: Sequence[bytes]) -> list[int]:
        """The indexes of the stamped lines that begin no record."""
        return [index for index, line in enumerate(lines) if line[MESSAGE : MESSAGE + 1] in (b" ", b"\t")]
