"""Reads the files of `--local`. Nothing of them is applied, so a bad file in a folder costs only itself."""

import json
from collections.abc import Callable, Sequence
from pathlib import Path
from stat import S_ISREG

from kdtui.config.manifests.dumped_logs import LOG_FILE, DumpedLogs
from kdtui.config.manifests.loader import (
    LARGEST,
    Manifests,
    content_of,
    drop_repeats,
    files_at,
    name_of,
    nothing_in,
    parse,
    why_unrendered,
)
from kdtui.config.parsing.encoding import decode
from kdtui.config.parsing.yaml_reader import AliasBudget
from kdtui.model.errors import InputError
from kdtui.model.kubernetes.json_values import Document

_MOST_BYTES = 2 * LARGEST  # Of all files together, without their logs.
_MOST_SKIPS_TOLD = 10
_SIGN_OFF = b"Cluster info dumped to standard output\n"  # Older versions of kubectl end a dump so.


class SavedFiles:
    def __init__(self, sources: Sequence[Path | bytes], check: Callable[[Document], None]) -> None:
        """`check` raises `InputError` for an object that cannot be shown."""
        self.manifests = Manifests()
        self.logs = DumpedLogs()
        self._check = check
        self._budget = AliasBudget()
        self._bytes = 0
        for source in sources:
            self._read_source(source)
        drop_repeats(self.manifests)

    def _read_source(self, source: Path | bytes) -> None:
        count_before = self.manifests.count
        skips = []
        if isinstance(source, Path) and source.is_dir():
            skips = self._read_folder(source)
        elif isinstance(source, Path) and (problem := why_unrendered([source])):
            raise InputError(problem)
        else:
            self._read_objects(source, is_in_folder=False)
        self._check_size()
        told = skips[:_MOST_SKIPS_TOLD]
        if self.manifests.count == count_before:
            raise InputError("\n".join(told) or nothing_in(source))
        self.manifests.notices += [f"Skipped: {problem}" for problem in told]
        if len(skips) > len(told):
            self.manifests.notices.append(f"Skipped {len(skips) - len(told):,} more in {name_of(source)}.")

    def _read_folder(self, folder: Path) -> list[str]:
        """Returns why each file was skipped."""
        skips: list[str] = []
        files = files_at(
            folder,
            also=LOG_FILE,
            unreadable=lambda error: skips.append(f"Cannot read {error.filename}: {error.strerror}."),
        )
        if problem := why_unrendered(files):
            raise InputError(problem)
        for file in files:
            try:
                self._read_in_folder(file)
            except InputError as error:
                skips.append(str(error).partition("\n")[0])
            self._check_size()
        return skips

    def _read_in_folder(self, file: Path) -> None:
        try:
            is_regular = S_ISREG(file.stat().st_mode)
        except OSError as error:
            raise InputError(f"Cannot read {file}: {error.strerror}.") from None
        if not is_regular:  # To open a pipe would wait for ever.
            raise InputError(f"{file} is not a regular file.")
        if file.name == LOG_FILE:
            self.logs.add_file(file)
        else:
            self._read_objects(file, is_in_folder=True)

    def _read_objects(self, file: Path | bytes, *, is_in_folder: bool) -> None:
        """All of the file's, or none."""
        content = content_of(file)
        # PowerShell saves a command's output as UTF-16. A log in UTF-8 may hold any bytes, so that stays as it is.
        if not json.detect_encoding(content).startswith("utf-8"):
            content = decode(content, name_of(file))[0].encode()
        content = self.logs.take_from(content).removesuffix(_SIGN_OFF)
        self._bytes += len(content)
        self._check_size()
        found = Manifests()
        parse(file, content, found, self._budget, is_in_folder=is_in_folder)
        for manifest in found.objects:
            try:
                self._check(manifest.document)
            except InputError as error:
                raise InputError(f"{manifest.origin}: {error}") from None
        self.manifests.add(found)

    def _check_size(self) -> None:
        if self._bytes > _MOST_BYTES:
            limit = f"{_MOST_BYTES // 2**20} MiB"
            raise InputError(f"The saved objects are larger than the limit of {limit}. Name fewer namespaces' folders.")
