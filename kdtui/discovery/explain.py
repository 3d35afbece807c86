"""Adds to the faults of some trees what must be asked for: their warnings, and the last lines of their containers."""

import asyncio
from collections.abc import Sequence
from contextlib import suppress
from itertools import chain

from kdtui.discovery.inspector import Inspector
from kdtui.model.errors import KdtuiError
from kdtui.model.health.explanation import Explanation, Story, Trace
from kdtui.model.health.faults import Fault, Remark, faults_in, remarks_in
from kdtui.model.health.log_hints import hints_in_log, pods_to_read
from kdtui.model.health.warning_groups import is_an_echo
from kdtui.model.kubernetes.pod import Container
from kdtui.model.logs.crashes import LINE_LENGTH, excerpt_of_log
from kdtui.model.logs.lines import message_of
from kdtui.model.tree import TreeNode

LAST_LINES = 10

_WITH_LAST_LINES = ("crash", "probe-kill", "oom-killed")
_LINES_SEARCHED = 200
_MOST_WARNINGS = 5
_MOST_READ = 20  # Stories whose logs are read, and likewise pods that are ready.
_SECONDS = 5


async def explain(inspector: Inspector, trees: Sequence[tuple[str, TreeNode]]) -> Explanation:
    """Each tree comes with its context."""
    stories: list[Story] = []
    remarks: list[Remark] = []
    for context in dict.fromkeys(context for context, _ in trees):
        roots = [root for its_context, root in trees if its_context == context]
        groups = faults_in(roots)
        told = (story_of(inspector, context, faults, reads=index < _MOST_READ) for index, faults in enumerate(groups))
        stories += await asyncio.gather(*told)
        remarks += [*remarks_in(roots), *await _hints_from_logs(inspector, context, roots)]
    return Explanation(stories, remarks, judged=len({(context, root.ref) for context, root in trees}))


async def story_of(inspector: Inspector, context: str, faults: list[Fault], *, reads: bool = True) -> Story:
    told = faults[0]
    involved = [
        told.subject.ref if told.subject else told.diagnosis.subject,
        *(link.ref for link in told.diagnosis.chain),
    ]
    warnings = [warning for ref in involved for warning in inspector.warnings(context, ref)]
    warnings = [warning for warning in warnings if not is_an_echo(warning)] or warnings
    trace = await _trace(inspector, context, told) if reads else None
    return Story(context, faults, warnings[:_MOST_WARNINGS], trace)


async def _trace(inspector: Inspector, context: str, fault: Fault) -> Trace | None:
    node = fault.subject
    culprit = _most_to_blame(node.pod.containers) if node and node.pod else None
    if not (node and culprit):
        return None
    status = culprit.status
    if culprit.crash and fault.diagnosis.evidence and fault.diagnosis.code in _WITH_LAST_LINES:
        kept = fault.diagnosis.evidence  # These outlive the pod, and have the crash's headline among them.
    else:
        previous = status.has_left(culprit.crash or status.runs[-1])
        lines = await _lines(inspector, context, node, status.name, previous=previous, tail=_LINES_SEARCHED)
        last = tuple(message_of(line[:LINE_LENGTH]) for line in lines[-LAST_LINES:])
        kept = excerpt_of_log(lines, LAST_LINES) if culprit.crash and lines else last
    return Trace(status.name, tuple(line[:LINE_LENGTH] for line in kept)) if kept else None


def _most_to_blame(containers: Sequence[Container]) -> Container | None:
    """One that crashed, else one that is not ready."""
    suspects = [container for container in containers if container.crash or container.status.state.running]
    if not all(container.status.runs for container in containers):  # The fault is with one of those, or before it.
        suspects = [container for container in suspects if container.crash or not container.status.ready]
    return max(suspects, key=lambda container: (container.crash is not None, not container.status.ready), default=None)


async def _hints_from_logs(inspector: Inspector, context: str, roots: Sequence[TreeNode]) -> list[Remark]:
    """A pod may stay ready on a full volume or without a right that it needs, and then only its log says so."""

    async def remarks_on(root: TreeNode, node: TreeNode) -> list[Remark]:
        assert node.pod
        logs = (
            _lines(inspector, context, node, container.name, previous=False, tail=_LINES_SEARCHED)
            for container in node.pod.spec.containers
        )
        lines = [line[:LINE_LENGTH] for log in await asyncio.gather(*logs) for line in log]
        hints = hints_in_log(node.entry, lines, await inspector.now(context)) if lines else ()
        return [Remark(root.ref, hint) for hint in hints]

    remarks = await asyncio.gather(*(remarks_on(*pair) for pair in pods_to_read(roots)[:_MOST_READ]))
    return list(chain.from_iterable(remarks))


async def _lines(
    inspector: Inspector, context: str, pod: TreeNode, container: str, *, previous: bool, tail: int
) -> list[bytes]:
    with suppress(KdtuiError, TimeoutError):
        async with asyncio.timeout(_SECONDS):
            return await inspector.log(context, pod.ref, container, previous=previous, tail=tail)
    return []
