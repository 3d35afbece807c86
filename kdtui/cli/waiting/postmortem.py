"""Explains a wait that did not end well."""

import asyncio
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import partial
from itertools import islice

from kdtui.discovery.engine import Engine
from kdtui.discovery.waiting.waiter import Result
from kdtui.model.declared import Declared, is_no_part_of_a_deploy
from kdtui.model.diagnosis.findings import Outlook
from kdtui.model.errors import KdtuiError
from kdtui.model.health import Health
from kdtui.model.logs import message_of
from kdtui.model.records.excerpt import FIRST_READ, LINE_LENGTH, excerpt, excerpt_of_log, lines_worth_reading
from kdtui.model.text import printable
from kdtui.model.tree import SpecStatus, TreeNode
from kdtui.model.wording import ready_count

_LAST_LINES = 10
_MOST_WARNINGS = 5
_MOST_OTHERS = 20


async def explain(engine: Engine, result: Result) -> list[str]:
    """A message of several lines for each spec that is to blame."""
    if not result.findings:
        return ["The cluster did not answer in time. Check the network or VPN."]
    messages = []
    unmet = {name: finding for name, finding in result.findings.items() if finding.outlook is not Outlook.MET}
    faults = {name: finding for name, finding in unmet.items() if finding.outlook is not Outlook.OPEN}
    to_tell = faults if faults and result.exit_code == 1 else unmet or result.findings
    verb = {1: "failed", 124: "timed out"}.get(result.exit_code, "cannot be checked")
    for name, finding in to_tell.items():
        message = finding.message if unmet else "it is ready, but has not been for as long as --settle asks"
        lines = [f"{name} {verb}: {message}"]
        if finding.last_lines:
            lines += ["last lines:", *_indented(excerpt(finding.last_lines, _LAST_LINES))]
        if (status := engine.status(name)) and (blocker := finding.blocker):
            lines += _facts(engine, status.context, blocker)
            lines += await _last_lines(engine, status.context, blocker) or _kept_evidence(blocker)
            lines += islice(_other_failures(status, blocker), _MOST_OTHERS)
        messages.append("\n".join(map(printable, lines)))
    return messages


def _kept_evidence(node: TreeNode) -> list[str]:
    """For a pod whose log is gone, and for a cause that is no container's."""
    diagnosis = node.verdict.diagnosis
    if not diagnosis:
        return []
    is_from_log = diagnosis.code in ("crash", "probe-kill", "oom-killed")
    kept = excerpt(diagnosis.evidence, _LAST_LINES) if is_from_log else diagnosis.evidence[-_LAST_LINES:]
    evidence = [f"evidence: {line[:LINE_LENGTH]}" for line in kept]
    return [*evidence, f"next: {diagnosis.next}"] if diagnosis.next else evidence


def _other_failures(status: SpecStatus, blocker: TreeNode) -> Iterator[str]:
    """So that one run of a pipeline tells of them all."""
    declared = Declared(status.spec)
    for root in status.roots:
        if (target := declared.of(root.ref)) and is_no_part_of_a_deploy(target):
            continue
        if root.verdict.health is Health.FAILING and all(node.ref != blocker.ref for node in root.walk()):
            yield f"also failing: {root.ref}: {root.verdict.cause}"


def _facts(engine: Engine, context: str, node: TreeNode) -> Iterator[str]:
    if node.pod and (shown := node.columns):
        yield f"{node.ref}: {shown.status}, {ready_count(node)} ready, {shown.restarts} restarts"
        for status in node.pod.statuses:
            if status.last_crash:
                yield f"container {status.name}: {status.last_crash.exit}"
    for warning in engine.inspector.warnings(context, node.ref)[:_MOST_WARNINGS]:
        yield f"warning {warning.reason}: {warning.message}"


async def _last_lines(engine: Engine, context: str, node: TreeNode) -> list[str]:
    """Of the container that is most to blame: one that crashed, else one that is not ready."""
    containers = node.pod.containers if node.pod else []
    suspects = [container for container in containers if container.crash or container.status.state.running]
    if not all(container.status.runs for container in containers):  # The fault is with one of those, or before it.
        suspects = [container for container in suspects if container.crash or not container.status.ready]
    if not suspects:
        return []
    culprit = max(suspects, key=lambda container: (container.crash is not None, not container.status.ready))
    status = culprit.status
    run = culprit.crash or status.runs[-1]
    read = partial(engine.inspector.log, context, node.ref, status.name, previous=status.has_left(run))
    lines: list[bytes] = []
    with suppress(KdtuiError, TimeoutError):
        async with asyncio.timeout(5):
            lines = await read(tail=FIRST_READ)
            if culprit.crash and (tail := lines_worth_reading(lines)):
                lines = await read(tail=tail) or lines
    if not lines:
        return []
    kept = excerpt_of_log(lines, _LAST_LINES) if culprit.crash else [message_of(line) for line in lines[-_LAST_LINES:]]
    return [f"last lines of {status.name}:", *_indented(kept)]


def _indented(messages: Sequence[str]) -> list[str]:
    return [f"  {message[:LINE_LENGTH]}" for message in messages]
