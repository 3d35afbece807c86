"""Explains a wait that did not end well, with the same story as `kdtui why`."""

from collections.abc import Iterator
from itertools import islice

from kdtui.discovery.engine import Engine
from kdtui.discovery.explain import LAST_LINES, story_of
from kdtui.discovery.waiter import Result
from kdtui.model.health.faults import Fault
from kdtui.model.health.findings import Finding, Outlook
from kdtui.model.health.telling import body
from kdtui.model.logs.crashes import LINE_LENGTH, excerpt
from kdtui.model.spec import Declared, is_no_part_of_a_deploy
from kdtui.model.text import printable
from kdtui.model.tree import SpecStatus, TreeNode
from kdtui.model.verdict import Diagnosis, Health

_MOST_OTHERS = 20


async def explain(engine: Engine, result: Result) -> list[str]:
    """A message of several lines for each spec that is to blame."""
    if not result.findings:
        return ["The cluster did not answer in time. Check the network or VPN."]
    unmet = {name: finding for name, finding in result.findings.items() if finding.outlook is not Outlook.MET}
    faults = {name: finding for name, finding in unmet.items() if finding.outlook is not Outlook.OPEN}
    to_tell = faults if faults and result.exit_code == 1 else unmet or result.findings
    verb = {1: "failed", 124: "timed out"}.get(result.exit_code, "cannot be checked")
    if any(finding.blocker for finding in to_tell.values()):
        await engine.all_known()  # Only now, so that no neighbour has had a say in the verdict.
    messages = []
    for name, finding in to_tell.items():
        message = finding.message if unmet else "it is ready, but has not been for as long as --settle asks"
        lines = [f"{name} {verb}: {message}", *await _details(engine, engine.status(name), finding)]
        messages.append("\n".join(map(printable, lines)))
    return messages


async def _details(engine: Engine, status: SpecStatus | None, finding: Finding) -> list[str]:
    lines = []
    if finding.last_lines:
        lines += ["last lines:", *(f"  {line[:LINE_LENGTH]}" for line in excerpt(finding.last_lines, LAST_LINES))]
    if status and (blocker := finding.blocker):
        lines += body(await story_of(engine.inspector, status.context, [_fault_of(blocker, status)]))
        lines += islice(_other_failures(status, blocker), _MOST_OTHERS)
    return lines


def _fault_of(blocker: TreeNode, status: SpecStatus) -> Fault:
    """The blocker is as it was when the wait ended. Its tree as it is now adds the root, if the fault is the same."""
    own = blocker.verdict.diagnosis or Diagnosis("rolling-out", blocker.ref, "")
    for root in status.roots:
        latest = root.verdict.diagnosis
        if latest and (latest.subject, latest.code) == (own.subject, own.code):
            return Fault(root.ref, root.verdict.health, latest, blocker, root.verdict.note)
    return Fault(blocker.ref, blocker.verdict.health, own, blocker)


def _other_failures(status: SpecStatus, blocker: TreeNode) -> Iterator[str]:
    """So that one run of a pipeline tells of them all."""
    declared = Declared(status.spec)
    for root in status.roots:
        if (target := declared.of(root.ref)) and is_no_part_of_a_deploy(target):
            continue
        if root.verdict.health is Health.FAILING and all(node.ref != blocker.ref for node in root.walk()):
            yield f"also failing: {root.ref}: {root.verdict.cause}"
