"""Puts an explanation into lines, as plain text and as Markdown."""

from collections.abc import Iterator, Sequence
from enum import Enum, auto
from typing import NamedTuple

from kdtui.model.health.explanation import Explanation, Story
from kdtui.model.health.wording import GLYPHS, change_words, note_of, ready_count, remark_of, step_words, unknown_words
from kdtui.model.text import code, code_block, counted, printable
from kdtui.model.verdict import Health

_MOST_AFFECTED = 20
_FEWEST_JOINED = 3  # Objects with the same note.


class Part(Enum):
    """What a line is. A heading is told by its health instead."""

    PLAIN = auto()
    CAUSE = auto()
    ASIDE = auto()
    STEP = auto()


class Line(NamedTuple):
    text: str
    part: Part | Health = Part.PLAIN


def as_text(explanation: Explanation) -> list[str]:
    return [line.text for line in as_lines(explanation)]


def as_lines(explanation: Explanation) -> list[Line]:
    blocks = []
    for story in explanation.stories:
        health = story.told.verdict.health
        heading = Line(f"{GLYPHS[health]} {story.told.ref}: {story.diagnosis.symptom}", health)
        blocks.append([heading, *(Line(f"  {text}", part) for text, part in body(story))])
    if not blocks:
        blocks.append([_all_clear(explanation)])
    asides = [f"note: {objects}: {note}" for objects, note in _notes(explanation)]
    asides += unknown_words(explanation.unknowns)
    if asides:
        blocks.append([Line(aside, Part.ASIDE) for aside in asides])
    return [Line(printable(text), part) for block in blocks for text, part in (Line(""), *block)][1:]


def body(story: Story) -> Iterator[Line]:
    """All but the heading."""
    yield from _reasons(story)
    yield from _evidence(story)
    if story.last_lines:
        yield Line(f"last lines of {story.container}:")
        yield from (Line(f"  {line}", Part.ASIDE) for line in story.last_lines)
    yield from (Line(f"it also {_effect_of(story)} {line}") for line in _others(story))
    yield from (Line(f"next: {step_words(step)}", Part.STEP) for step in story.steps)


def as_markdown(explanation: Explanation) -> str:
    blocks = [block for story in explanation.stories for block in _markdown_of(story)] or [_all_clear(explanation).text]
    notes = [f"- {code(objects)}: {code(note)}" for objects, note in _notes(explanation)]
    notes += (f"- {code(line)}" for line in unknown_words(explanation.unknowns))
    if notes:
        blocks += ["### Notes", "\n".join(notes)]
    return "\n\n".join(blocks) + "\n"


def _markdown_of(story: Story) -> Iterator[str]:
    told = story.told
    where = "/".join(filter(None, [story.context, told.ref.namespace]))
    yield f"### {GLYPHS[told.verdict.health]} {code(str(told.ref))} is {told.verdict.health} in {code(where)}"
    yield "\n".join(f"- {code(line)}" for line in (story.diagnosis.symptom, *(text for text, _ in _reasons(story))))
    yield from _section(f"It also {_effect_of(story)}", list(_others(story)))
    yield from _section("Evidence", [text for text, _ in _evidence(story)])
    yield from _section(f"Last lines of {code(story.container)}", story.last_lines)
    yield from _section("Next", [step_words(step) for step in story.steps])


def _section(title: str, lines: Sequence[str]) -> Iterator[str]:
    if lines:
        yield from (f"**{title}**", code_block(lines))


def _all_clear(explanation: Explanation) -> Line:
    objects = counted(explanation.judged, "object")
    if explanation.exit_code:
        return Line(f"? No failure was found among {objects}, but not all could be checked.", Health.UNKNOWN)
    return Line(f"✓ Nothing is failing among {objects}.", Health.HEALTHY)


def _notes(explanation: Explanation) -> Iterator[tuple[str, str]]:
    """Each with its objects. A hundred autoscalers that lack the same metrics have one."""
    by_note: dict[str, list[str]] = {}
    for node in explanation.noted:
        by_note.setdefault(remark_of(node), []).append(str(node.ref))
    for note, names in by_note.items():
        joined = [f"{names[0]} and {len(names) - 1:,} more"] if len(names) >= _FEWEST_JOINED else names
        yield from ((objects, note) for objects in joined)


def _reasons(story: Story) -> Iterator[Line]:
    for link in story.diagnosis.chain:
        yield Line(f"because {link.subject}: {link.symptom}", Part.CAUSE)
        if link.change:
            yield Line(f"  its workload changed {change_words(link.change)}", Part.CAUSE)
    if change := story.diagnosis.change:
        yield Line(f"changed {change_words(change)}")
        if change.deployer:
            yield Line(f"deployed by {change.deployer}")
    if note := note_of(story.told.verdict):
        yield Line(f"note: {note}")


def _evidence(story: Story) -> Iterator[Line]:
    node = story.told.culprit
    if node and node.pod and (shown := node.columns):
        yield Line(f"{node.ref}: {shown.status}, {ready_count(node)} ready, {counted(shown.restarts, 'restart')}")
        yield from (Line(f"container {each.name}: {each.crash.exit}") for each in node.pod.containers if each.crash)
    yield from (Line(f"warning {warning.reason}: {warning.message}", Part.ASIDE) for warning in story.warnings)
    if not story.last_lines:
        yield from (Line(f"evidence: {line}") for line in story.diagnosis.evidence)


def _effect_of(story: Story) -> str:
    return "breaks" if story.is_failure else "holds up"


def _others(story: Story) -> Iterator[str]:
    root = story.diagnosis.root.subject
    # A Service that only repeats a workload's fault adds nothing.
    others = [node for node in story.affected[1:] if node.ref != root and not node.is_an_echo]
    if story.diagnosis.because:  # The workload of a pod that is the root is no victim of it.
        others = [node for node in others if node.verdict.subject != root]
    for node in others[:_MOST_AFFECTED]:
        diagnosis = node.verdict.diagnosis
        assert diagnosis
        is_indirect = diagnosis.because and diagnosis.because.subject != root
        way = f", through {diagnosis.because.subject}" if diagnosis.because and is_indirect else ""
        elsewhere = f" in {node.ref.namespace}" if node.ref.namespace not in ("", story.told.ref.namespace) else ""
        yield f"{node.ref}{elsewhere}{way}: {diagnosis.symptom}"
    if len(others) > _MOST_AFFECTED:
        yield f"{len(others) - _MOST_AFFECTED:,} more"
