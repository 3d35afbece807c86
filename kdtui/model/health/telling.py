"""Puts a story into lines, as plain text and as Markdown."""

from collections.abc import Iterator, Sequence

from kdtui.model.health.explanation import Explanation, Story
from kdtui.model.health.faults import Fault
from kdtui.model.health.wording import GLYPHS, ready_count
from kdtui.model.text import code, code_block, counted, printable
from kdtui.model.verdict import BECAUSE, Diagnosis

_MOST_AFFECTED = 20


def as_text(account: Explanation) -> list[str]:
    blocks = [[heading(story.faults[0]), *(f"  {line}" for line in body(story))] for story in account.stories]
    blocks += [[_all_clear(account)]] if not account.stories else []
    if account.remarks:
        blocks.append([f"note: {remark.ref}: {remark.note}" for remark in account.remarks])
    return [printable(line) for block in blocks for line in ("", *block)][1:]


def heading(fault: Fault) -> str:
    return f"{GLYPHS[fault.health]} {fault.ref}: {symptom_of(fault.diagnosis)}"


def symptom_of(diagnosis: Diagnosis) -> str:
    """Without its root, which a story gives as a chain."""
    return (
        diagnosis.message.rpartition(BECAUSE)[0]
        if diagnosis.chain and BECAUSE in diagnosis.message
        else diagnosis.message
    )


def body(story: Story) -> Iterator[str]:
    """All but the first line."""
    told = story.faults[0]
    yield from _reasons(told)
    yield from _evidence(story)
    if story.trace:
        yield f"last lines of {story.trace.container}:"
        yield from (f"  {line}" for line in story.trace.lines)
    yield from (f"it also breaks {line}" for line in _others(story))
    if told.diagnosis.next:
        yield f"next: {told.diagnosis.next}"


def as_markdown(account: Explanation) -> str:
    blocks = [block for story in account.stories for block in _markdown_of(story)] or [_all_clear(account)]
    if account.remarks:
        blocks += ["### Notes", "\n".join(f"- {code(str(each.ref))}: {code(each.note)}" for each in account.remarks)]
    return "\n\n".join(blocks) + "\n"


def _markdown_of(story: Story) -> Iterator[str]:
    told = story.faults[0]
    where = "/".join(filter(None, [story.context, told.ref.namespace]))
    yield f"### {GLYPHS[told.health]} {code(str(told.ref))} is {told.health} in {code(where)}"
    yield "\n".join(f"- {code(line)}" for line in (symptom_of(told.diagnosis), *_reasons(told)))
    yield from _section("It also breaks", list(_others(story)))
    yield from _section("Evidence", list(_evidence(story)))
    if story.trace:
        yield from _section(f"Last lines of {code(story.trace.container)}", story.trace.lines)
    yield from _section("Next", told.diagnosis.next.splitlines())


def _section(title: str, lines: Sequence[str]) -> Iterator[str]:
    if lines:
        yield from (f"**{title}**", code_block(lines))


def _all_clear(account: Explanation) -> str:
    return f"✓ Nothing is failing among {counted(account.judged, 'object')}."


def _reasons(fault: Fault) -> Iterator[str]:
    yield from (f"because {link.ref}: {link.message}" for link in fault.diagnosis.chain)
    if fault.diagnosis.change:
        yield f"changed {fault.diagnosis.change}"
    if fault.hint:
        yield f"note: {fault.hint}"


def _evidence(story: Story) -> Iterator[str]:
    told = story.faults[0]
    node = told.subject
    if node and node.pod and (shown := node.columns):
        yield f"{node.ref}: {shown.status}, {ready_count(node)} ready, {counted(shown.restarts, 'restart')}"
        yield from (f"container {each.name}: {each.last_crash.exit}" for each in node.pod.statuses if each.last_crash)
    yield from (f"warning {warning.reason}: {warning.message}" for warning in story.warnings)
    if not story.trace:
        yield from (f"evidence: {line}" for line in told.diagnosis.evidence)


def _others(story: Story) -> Iterator[str]:
    others = [fault for fault in story.faults[1:] if fault.ref != story.root]
    for fault in others[:_MOST_AFFECTED]:
        way = [f"through {link.ref}" for link in fault.diagnosis.chain[:1] if link.ref != story.root]
        yield f"{', '.join([str(fault.ref), *way])}: {symptom_of(fault.diagnosis)}"
    if len(others) > _MOST_AFFECTED:
        yield f"{len(others) - _MOST_AFFECTED:,} more"
