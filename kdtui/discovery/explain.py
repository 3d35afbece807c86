"""Adds to the stories of some trees what must be asked for: their warnings, and the last lines of their containers."""

import asyncio
from collections.abc import Sequence
from contextlib import suppress

from msgspec.structs import replace

from kdtui.discovery.inspector import Inspector
from kdtui.model.errors import KdtuiError
from kdtui.model.health.explanation import Explanation, Story, noted_in, stories_of
from kdtui.model.health.hints import hints_in_log
from kdtui.model.health.warning_groups import is_an_echo, without_repeats
from kdtui.model.kubernetes.pod import Container, Run
from kdtui.model.logs.crashes import LINE_LENGTH, excerpt_of_log
from kdtui.model.logs.lines import message_of
from kdtui.model.tree import SpecStatus, TreeNode
from kdtui.model.verdict import Code, Health, Hint, Verdict

LAST_LINES = 10
_WITH_LAST_LINES = (Code.CRASH, Code.PROBE_KILL, Code.OOM_KILLED)
_LINES_SEARCHED = 200
_MOST_WARNINGS = 5
_MOST_READ = 20  # Stories whose logs are read, and likewise pods that are ready.
_SECONDS = 5


async def explain(inspector: Inspector, statuses: Sequence[SpecStatus]) -> Explanation:
    stories: list[Story] = []
    noted: list[TreeNode] = []
    for context in dict.fromkeys(status.context for status in statuses):
        roots = [root for status in statuses if status.context == context for root in status.roots]
        bare = enumerate(stories_of(context, roots))
        stories += await asyncio.gather(*(with_evidence(inspector, story, reads=n < _MOST_READ) for n, story in bare))
        noted += [*noted_in(roots), *await _with_hints_from_logs(inspector, context, roots)]
    unknowns = {unknown for status in statuses for unknown in inspector.unknowns(status)}
    judged = {(status.context, root.ref) for status in statuses for root in status.roots}
    return Explanation(stories, noted, sorted(unknowns), len(judged))


async def with_evidence(inspector: Inspector, story: Story, *, reads: bool = True) -> Story:
    diagnosis = story.diagnosis
    # Another container's warnings would be taken for the cause.
    own = inspector.warnings(story.context, diagnosis.subject)
    warnings = [each for each in own if not (diagnosis.container and each.container not in ("", diagnosis.container))]
    warnings += (warning for link in diagnosis.chain for warning in inspector.warnings(story.context, link.subject))
    warnings = [warning for warning in warnings if not is_an_echo(warning)] or warnings
    story = replace(story, warnings=without_repeats(warnings)[:_MOST_WARNINGS])
    pod = story.told.culprit
    containers = pod.pod.containers if pod and pod.pod and reads else ()
    container = next((each for each in containers if each.name == diagnosis.container and each.status.runs), None)
    if not (pod and container):
        return story
    if diagnosis.evidence and diagnosis.code in _WITH_LAST_LINES:
        kept: Sequence[str] = diagnosis.evidence  # These outlive the pod, and have the crash's headline among them.
    else:
        run = container.crash if diagnosis.code in _WITH_LAST_LINES and container.crash else container.status.runs[-1]
        lines = await _lines(inspector, story.context, pod, container, run)
        kept = excerpt_of_log(lines, LAST_LINES) if run.exit else [message_of(line) for line in lines[-LAST_LINES:]]
    return replace(story, container=container.name, last_lines=[line[:LINE_LENGTH] for line in kept])


async def _with_hints_from_logs(inspector: Inspector, context: str, roots: Sequence[TreeNode]) -> list[TreeNode]:
    """Replicas log alike, so one ready pod stands for all that mount the same claims. Those with claims go first."""
    chosen = {
        (root.ref, tuple(node.pod.claims)): (root, node)
        for root in roots
        for node in root.walk()
        if node.pod and node.pod.ready and not node.entry.deleted
    }
    keys = sorted(chosen, key=lambda key: not key[1])[:_MOST_READ]
    pairs = [chosen[key] for key in keys]
    found = await asyncio.gather(*(_hints_in_logs_of(inspector, context, pod) for _, pod in pairs))
    hinted = [(root, hint) for (root, _), hints in zip(pairs, found, strict=True) for hint in hints]
    return [replace(root, verdict=Verdict(Health.UNKNOWN, hints=(hint,))) for root, hint in hinted]


async def _hints_in_logs_of(inspector: Inspector, context: str, node: TreeNode) -> list[Hint]:
    assert node.pod
    regular = [container for container in node.pod.containers if container.role == "regular" and container.status.runs]
    logs = await asyncio.gather(*(_lines(inspector, context, node, each, each.status.runs[-1]) for each in regular))
    lines = [line[:LINE_LENGTH] for log in logs for line in log]
    return list(hints_in_log(node.pod, lines, await inspector.now(context)))


async def _lines(inspector: Inspector, context: str, node: TreeNode, container: Container, run: Run) -> list[bytes]:
    assert node.pod
    with suppress(KdtuiError, TimeoutError):
        async with asyncio.timeout(_SECONDS):
            return await inspector.log_of_run(context, node.pod, container.name, run, tail=_LINES_SEARCHED)
    return []
