"""Adds to the stories of some trees what must be asked for: their warnings, and the last lines of their containers."""

import asyncio
from collections.abc import Iterator, Sequence
from contextlib import suppress
from datetime import datetime

from msgspec.structs import replace

from kdtui.discovery.inspector import Inspector
from kdtui.model.errors import KdtuiError
from kdtui.model.health.explanation import Explanation, Story, erring_in, noted_in, stories_of
from kdtui.model.health.hints import hints_in_errors
from kdtui.model.health.lookup import Obstacle, Unknown
from kdtui.model.health.parts import with_logs
from kdtui.model.health.warnings import is_an_echo, without_repeats
from kdtui.model.kubernetes.pod import Container, Run
from kdtui.model.logs.crashes import LINE_LENGTH, excerpt_of_log
from kdtui.model.logs.lines import message_of
from kdtui.model.rollouts.revisions import pods_by_revision
from kdtui.model.tree import SpecStatus, TreeNode
from kdtui.model.verdict import Code, Health, Verdict

LAST_LINES = 10
SECONDS_TO_COUNT = 20  # For which a command waits for the errors in its workloads' logs.
_WITH_LAST_LINES = (Code.CRASH, Code.PROBE_KILL, Code.OOM_KILLED)
_LINES_SEARCHED = 200
_MOST_WARNINGS = 5
_MOST_READ = 20  # Stories whose logs are read.
_SECONDS = 5


async def explain(inspector: Inspector, statuses: Sequence[SpecStatus]) -> Explanation:
    """It tells of errors in logs as far as those have been counted."""
    stories: list[Story] = []
    noted: list[TreeNode] = []
    erring: list[TreeNode] = []
    unknowns = {unknown for status in statuses for unknown in inspector.unknowns(status)}
    now = None
    for context in dict.fromkeys(status.context for status in statuses if status.roots):
        roots = [root for status in statuses if status.context == context for root in status.roots]
        now = await inspector.now(context)
        bare = stories_of(context, roots)
        to_read = [story.told.ref for story in bare if _container_of(story)][:_MOST_READ]
        stories += await asyncio.gather(*(with_evidence(inspector, it, reads=it.told.ref in to_read) for it in bare))
        noted += [*noted_in(roots), *_with_hints_from_logs(roots, now)]
        erring += erring_in(roots)
        unknowns.update(_unread_logs(roots))
    judged = {(status.context, root.ref) for status in statuses for root in status.roots}
    return Explanation(stories, noted, sorted(unknowns), len(judged), erring, now)


async def with_evidence(inspector: Inspector, story: Story, *, reads: bool = True) -> Story:
    diagnosis = story.diagnosis
    if story.is_of_logs:
        return replace(story, now=await inspector.now(story.context))
    # Another container's warnings would be taken for the cause.
    own = inspector.warnings(story.context, diagnosis.subject)
    warnings = [each for each in own if not (diagnosis.container and each.container not in ("", diagnosis.container))]
    warnings += (warning for link in diagnosis.chain for warning in inspector.warnings(story.context, link.subject))
    warnings = [warning for warning in warnings if not is_an_echo(warning)] or warnings
    story = replace(story, warnings=without_repeats(warnings)[:_MOST_WARNINGS])
    pod, container = story.told.culprit, _container_of(story)
    if not (reads and pod and container):
        return story
    if diagnosis.evidence and diagnosis.code in _WITH_LAST_LINES:
        kept: Sequence[str] = diagnosis.evidence  # These outlive the pod, and have the crash's headline among them.
    else:
        run = container.crash if diagnosis.code in _WITH_LAST_LINES and container.crash else container.status.runs[-1]
        lines = await _lines(inspector, story.context, pod, container, run)
        kept = excerpt_of_log(lines, LAST_LINES) if run.exit else [message_of(line) for line in lines[-LAST_LINES:]]
    return replace(story, container=container.name, last_lines=[line[:LINE_LENGTH] for line in kept])


def _container_of(story: Story) -> Container | None:
    """The one whose last lines belong in it. A container that has never run has none."""
    pod = story.told.culprit
    containers = pod.pod.containers if pod and pod.pod and not story.is_of_logs else ()
    return next((each for each in containers if each.name == story.diagnosis.container and each.status.runs), None)


def _with_hints_from_logs(roots: Sequence[TreeNode], now: datetime) -> Iterator[TreeNode]:
    for workload in with_logs(roots):
        for hint in dict.fromkeys(hints_in_errors(workload, now)):
            yield replace(workload, verdict=Verdict(Health.UNKNOWN, hints=(hint,)))


def _unread_logs(roots: Sequence[TreeNode]) -> Iterator[Unknown]:
    """Errors in a log change no exit code, so these hide no fault."""
    for workload in with_logs(roots):
        errors = workload.verdict.errors
        has_a_ready_pod = any(each.pod.ready and not each.is_old for each in pods_by_revision(workload))
        if has_a_ready_pod and (not errors or errors.obstacle):
            obstacle = Obstacle.__members__.get(errors.obstacle if errors else "", Obstacle.LATE)
            yield Unknown("logs", obstacle, may_hide_a_fault=False)


async def _lines(inspector: Inspector, context: str, node: TreeNode, container: Container, run: Run) -> list[bytes]:
    assert node.pod
    with suppress(KdtuiError, TimeoutError):
        async with asyncio.timeout(_SECONDS):
            return await inspector.log_of_run(context, node.pod, container.name, run, tail=_LINES_SEARCHED)
    return []
