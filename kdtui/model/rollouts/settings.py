"""What changed in a ConfigMap or a Secret: which keys, and for a ConfigMap the masked values."""

from collections.abc import Mapping, Sequence
from datetime import datetime

from msgspec import Struct

from kdtui.model.kubernetes import kinds
from kdtui.model.kubernetes.json_values import Document, mapping
from kdtui.model.kubernetes.kinds import Kind
from kdtui.model.kubernetes.objects import last_write
from kdtui.model.kubernetes.template import Need
from kdtui.model.masking.config_files import masked_setting
from kdtui.model.masking.known import quoted_settings
from kdtui.model.rollouts.differences import joined, told
from kdtui.model.time import LONG_AGO, parse_time

Settings = Mapping[str, str | int]
"""An object's values by key. A number is the hash of one that is secret, binary or too long to keep."""

_LONGEST_KEPT = 32 * 2**10


class Edit(Struct, frozen=True, gc=False):
    """One write to a ConfigMap or a Secret."""

    time: datetime
    keys: Mapping[str, str] | None = None  # The words for each key that it changed. None: the old values are unknown.
    earlier: datetime | None = None  # When the content that it replaced had been written.
    digests: tuple[int, int] | None = None  # Of all its values, before and after. None unless both are known.

    def concerns(self, need: Need) -> bool:
        return self.keys is None or any(map(need.reads, self.keys))


def cancel_out(edits: Sequence[Edit]) -> bool:
    """The last of them, which is given first, has brought back the values from before them all."""
    if not (edits and edits[0].digests and edits[-1].digests):
        return False
    return edits[0].digests[1] == edits[-1].digests[0]


def digests_of(before: Settings, after: Settings) -> tuple[int, int]:
    return _digest_of(before), _digest_of(after)


def _digest_of(settings: Settings) -> int:
    return hash(frozenset((key, _hash_of(settings, key)) for key in settings))


def settings_of(kind: Kind, document: Document) -> Settings:
    values: dict[str, str | int] = {key: hash(str(value)) for key, value in mapping(document.get("binaryData")).items()}
    for key, value in mapping(document.get("data")).items():
        text = str(value)
        values[key] = text if kind == kinds.CONFIG_MAP and len(text) <= _LONGEST_KEPT else hash(text)
    return values


def changed_keys(before: Settings, after: Settings) -> dict[str, str]:
    """The words for each, as in `PAGE_SIZE 20 → twenty`. Those whose values can be shown come first."""
    changed = sorted(key for key in before.keys() | after.keys() if _hash_of(before, key) != _hash_of(after, key))
    changed.sort(key=lambda key: not _shows_its_values(key, before.get(key), after.get(key)))
    return {key: _words(key, before.get(key), after.get(key)) for key in changed}


def edit_between(kind: Kind, before: Document, after: Document) -> Edit:
    earlier = written_at(before)
    old, new = settings_of(kind, before), settings_of(kind, after)
    time = max(written_at(after), earlier)
    return Edit(time, changed_keys(old, new), earlier if earlier > created_at(before) else None, digests_of(old, new))


def written_at(document: Document) -> datetime:
    return last_write(document["metadata"].get("managedFields"), created_at(document)) or created_at(document)


def words_of_keys(edits: Sequence[Edit], need: Need, complaint: str = "") -> str:
    """For the keys that it reads, and first those that a `complaint` names. Empty if none is known to have changed."""
    keys = [(key, words) for edit in edits for key, words in (edit.keys or {}).items() if need.reads(key)]
    return joined([words for _, words in sorted(keys, key=lambda pair: pair[0].lower() not in complaint.lower())])


def renamed_needs(before: Sequence[Need], after: Sequence[Need]) -> list[tuple[Need, Need]]:
    """A generator gives an object a new name for each content, by a hash or a number at its end."""
    gone, came = _only_in(before, after), _only_in(after, before)
    pairs = []
    for old in gone:
        of_its_kind = [new for new in came if new.kind == old.kind]
        is_the_only_one = sum(other.kind == old.kind for other in gone) == 1
        successors = [new for new in of_its_kind if _stem_of(new) == _stem_of(old)]
        if len(successors or of_its_kind) == 1 and (successors or is_the_only_one):
            pairs.append((old, (successors or of_its_kind)[0]))
    return pairs


def _stem_of(need: Need) -> str:
    return need.name.rpartition("-")[0] or need.name


def created_at(document: Document) -> datetime:
    return parse_time(document["metadata"].get("creationTimestamp")) or LONG_AGO


def _hash_of(settings: Settings, key: str) -> int | None:
    value = settings.get(key)
    return hash(value) if isinstance(value, str) else value


def _only_in(needs: Sequence[Need], others: Sequence[Need]) -> list[Need]:
    taken = {(other.kind, other.name) for other in others}
    return [need for need in needs if need.kind in kinds.CONFIGURATION and (need.kind, need.name) not in taken]


def _shows_its_values(key: str, before: str | int | None, after: str | int | None) -> bool:
    return (
        isinstance(before, str) and isinstance(after, str) and masked_setting(key, before) != masked_setting(key, after)
    )


def _words(key: str, before: str | int | None, after: str | int | None) -> str:
    if before is None or after is None:
        return f"{key} {'added' if before is None else 'removed'}"
    if isinstance(before, int) or isinstance(after, int):
        return f"{key} changed"
    is_a_file = "\n" in (before + after).strip()
    words = told(key, masked_setting(key, before), masked_setting(key, after))
    phrase = f"{key}:{words.removeprefix(key)}" if is_a_file and words != f"{key} changed" else words
    quoted_settings.learn(phrase, key)
    return phrase
