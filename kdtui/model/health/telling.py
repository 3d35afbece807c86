"""Puts an explanation into lines, as plain text and as Markdown."""

from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime
from enum import Enum, auto
from typing import NamedTuple

from kdtui.model.health.explanation import Explanation, Story
from kdtui.model.health.warnings import without_the_pod
from kdtui.model.health.wording import (
    GLYPHS,
    WORSE,
    basis_words,
    change_words,
    error_words,
    note_of,
    ready_count,
    remark_of,
    step_words,
    trend_word,
    unknown_words,
)
from kdtui.model.text import code, code_block, counted, printable
from kdtui.model.time import brief
from kdtui.model.tree import TreeNode
from kdtui.model.verdict import Code, Health

_MOST_AFFECTED = 20
_MOST_ERRING = 10  # Workloads.
_MOST_ERRORS = 3  # Of one workload.
_ERRING = "·"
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


class Section(NamedTuple):
    """Something that is told after the stories."""

    heading: str  # In kdtui's own words.
    lines: Sequence[str]


def as_text(explanation: Explanation, sections: Sequence[Section] = ()) -> list[str]:
    return [line.text for line in as_lines(explanation, sections)]


def as_lines(explanation: Explanation, sections: Sequence[Section] = (), *, steps_first: bool = False) -> list[Line]:
    """A command's last lines stay in view, and a viewer's first. So in a viewer the steps go before the evidence."""
    blocks = [[heading_of(story), *_indented(body(story, steps_first=steps_first))] for story in explanation.stories]
    if all(story.is_of_logs for story in explanation.stories):
        blocks.insert(0, [_all_clear(explanation)])
    for node in explanation.erring[:_MOST_ERRING]:
        heading = Line(f"{_ERRING} {node.ref} is ready, but logs errors", Part.CAUSE)
        blocks.append([heading, *_indented(_errors(node, explanation.now))])
    asides = [f"note: {objects}: {note}" for objects, note in _notes(explanation)]
    asides += unknown_words(explanation.unknowns)
    if asides:
        blocks.append([Line(aside, Part.ASIDE) for aside in asides])
    for title, lines in sections:
        blocks.append([Line(f"{title}:"), *_indented(map(Line, lines))] if lines else [Line(f"{title}.", Part.ASIDE)])
    return [Line(printable(text), part) for block in blocks for text, part in (Line(""), *block)][1:]


def heading_of(story: Story) -> Line:
    told, symptom = story.told, story.diagnosis.symptom
    if story.diagnosis.code is Code.WORSE:
        return Line(f"{WORSE} {told.ref} is ready, but worse: {symptom}", Part.CAUSE)
    if story.diagnosis.code is Code.LOGS_ERRORS:
        return Line(f"{_ERRING} {told.ref} is ready, but logs errors", Part.CAUSE)
    return Line(f"{GLYPHS[told.verdict.health]} {told.ref}: {symptom}", told.verdict.health)


def body(story: Story, *, steps_first: bool = False) -> Iterator[Line]:
    """All but the heading."""
    if story.diagnosis.code is Code.LOGS_ERRORS:
        yield from _errors(story.told, story.now)
    steps = [Line(f"next: {step_words(step)}", Part.STEP) for step in story.steps]
    yield from _reasons(story)
    yield from steps if steps_first else ()
    if story.diagnosis.code is Code.WORSE:
        yield from _errors(story.told, story.now)
    yield from _evidence(story)
    if story.last_lines:
        yield Line(f"last lines of {story.container}:")
        yield from (Line(f"  {line}", Part.ASIDE) for line in story.last_lines)
    yield from (Line(f"it also {_effect_of(story)} {line}") for line in _others(story))
    yield from () if steps_first else steps


def _indented(lines: Iterable[Line]) -> Iterator[Line]:
    return (Line(f"  {text}", part) for text, part in lines)


def _errors(node: TreeNode, now: datetime | None) -> Iterator[Line]:
    errors = node.verdict.errors
    if not (errors and errors.harmful):
        return
    yield Line(f"errors {basis_words(errors)}:", Part.ASIDE)
    for error in errors.harmful[:_MOST_ERRORS]:
        trend = f"{trend_word(error)}, " if trend_word(error) else ""
        age = f", last {brief(now - error.last_seen)} ago" if now and errors.is_dated else ""
        yield Line(f"  {trend}×{error.count:,}{age}: {error_words(error)}")
    if len(errors.harmful) > _MOST_ERRORS:
        yield Line(f"  and {len(errors.harmful) - _MOST_ERRORS} more", Part.ASIDE)


def as_markdown(explanation: Explanation, sections: Sequence[Section] = ()) -> str:
    blocks = [block for story in explanation.stories for block in _markdown_of(story)]
    if all(story.is_of_logs for story in explanation.stories):
        blocks.insert(0, _all_clear(explanation).text)
    for node in explanation.erring[:_MOST_ERRING]:
        blocks.append(f"### {_ERRING} {code(str(node.ref))} is ready, but logs errors")
        blocks.append(code_block(text for text, _ in _errors(node, explanation.now)))
    notes = [f"- {code(objects)}: {code(note)}" for objects, note in _notes(explanation)]
    notes += (f"- {code(line)}" for line in unknown_words(explanation.unknowns))
    if notes:
        blocks += ["### Notes", "\n".join(notes)]
    for title, lines in sections:
        blocks += [f"### {title}", code_block(lines)] if lines else [f"{title}."]
    return "\n\n".join(blocks) + "\n"


def _markdown_of(story: Story) -> Iterator[str]:
    told = story.told
    where = "/".join(filter(None, [story.context, told.ref.namespace]))
    sign, state = GLYPHS[told.verdict.health], str(told.verdict.health)
    if story.is_of_logs and not story.is_failure:
        sign, state = (WORSE, "ready, but worse") if told.verdict.is_worse else (_ERRING, "ready, but logs errors")
    yield f"### {sign} {code(str(told.ref))} is {state} in {code(where)}"
    yield "\n".join(f"- {code(line)}" for line in (story.diagnosis.symptom, *(text for text, _ in _reasons(story))))
    yield from _section(f"It also {_effect_of(story)}", list(_others(story)))
    yield from _section("Errors", [text for text, _ in _errors(told, story.now)] if story.is_of_logs else ())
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
    in_stories = [node for story in explanation.stories for node in story.affected]
    if worse := sum(node.verdict.is_worse for node in in_stories):
        return Line(
            f"{WORSE} Nothing is down among {objects}, but {worse} {'is' if worse == 1 else 'are'} worse.", Part.CAUSE
        )
    if erring := len(in_stories) + len(explanation.erring):
        return Line(
            f"✓ Nothing is failing among {objects}, but there are errors in the logs of {erring}.", Health.HEALTHY
        )
    return Line(f"✓ Nothing is failing among {objects}.", Health.HEALTHY)


def _notes(explanation: Explanation) -> Iterator[tuple[str, str]]:
    """Each with its objects. A hundred autoscalers that lack the same metrics have one."""
    by_note: dict[str, list[str]] = {}
    for node in explanation.noted:
        by_note.setdefault(remark_of(node), []).append(str(node.ref))
    for node in explanation.erring[_MOST_ERRING:]:
        by_note.setdefault("errors are logged here too", []).append(str(node.ref))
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
    if story.is_of_logs:
        example = story.diagnosis.evidence
        yield from [Line("example:"), *(Line(f"  {line}", Part.ASIDE) for line in example)] if example else ()
        return
    node = story.told.culprit
    if node and node.pod and (shown := node.columns):
        yield Line(f"{node.ref}: {shown.status}, {ready_count(node)} ready, {counted(shown.restarts, 'restart')}")
        yield from (Line(f"container {each.name}: {each.crash.exit}") for each in node.pod.containers if each.crash)
    yield from (
        Line(f"warning {warning.reason}: {without_the_pod(warning.message)}", Part.ASIDE) for warning in story.warnings
    )
    if not story.last_lines:
        yield from (Line(f"evidence: {line}") for line in story.diagnosis.evidence)


def _effect_of(story: Story) -> str:
    if story.is_of_logs:
        return "affects"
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
