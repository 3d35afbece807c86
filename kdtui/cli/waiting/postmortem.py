"""Explains a wait that did not end well, with the same story as `kdtui why`."""

from collections.abc import Iterator

from msgspec.structs import replace

from kdtui.discovery.engine import Engine
from kdtui.discovery.explain import LAST_LINES, with_evidence
from kdtui.discovery.waiter import Result, Terms
from kdtui.model.health.erring import as_a_soak_sees_it
from kdtui.model.health.explanation import Story, root_of, stories_of
from kdtui.model.health.telling import Part, body, heading_of
from kdtui.model.health.waiting.findings import Finding, Outlook
from kdtui.model.health.wording import WORSE, cause_of
from kdtui.model.logs.crashes import LINE_LENGTH, excerpt
from kdtui.model.spec import Declared, is_no_part_of_a_deploy
from kdtui.model.text import printable
from kdtui.model.tree import SpecStatus, TreeNode
from kdtui.model.verdict import Code, Diagnosis

_MOST_OTHERS = 20


async def postmortem(engine: Engine, terms: Terms, result: Result) -> list[str]:
    """A message of several lines for each spec that is to blame."""
    if not result.findings:
        return ["The cluster did not answer in time. Check the network or VPN."]
    unmet = {name: finding for name, finding in result.findings.items() if finding.outlook is not Outlook.MET}
    faults = {name: finding for name, finding in unmet.items() if finding.outlook is not Outlook.OPEN}
    to_tell = faults if faults and result.exit_code == 1 else unmet or result.findings
    still_unmet = "timed out" if terms.timeout else f"is not {terms.goal}"
    verb = {1: "failed", 124: still_unmet}.get(result.exit_code, "cannot be checked")
    if any(finding.blocker for finding in to_tell.values()):
        engine.show_neighbours()  # For the report's JSON.
        await engine.settled()
    messages = []
    for name, finding in to_tell.items():
        message = finding.message if unmet else "it is ready, but the time ran out while kdtui checked that it stays so"
        status = engine.status(name)
        status = as_a_soak_sees_it(status) if status and terms.soak else status
        lines = [f"{name} {verb}: {message}", *await _details(engine, status, finding, terms)]
        messages.append("\n".join(map(printable, lines)))
    return messages


async def stories_of_worse(engine: Engine, result: Result) -> list[str]:
    """Of the workloads that are ready, but worse. In a soak they have failed instead."""
    given = {root.ref for root in result.given}
    messages = []
    for status in (status for status in result.statuses if status.verdict.is_worse):
        for bare in stories_of(status.context, [root for root in status.roots if root.ref in given]):
            if bare.diagnosis.code is Code.WORSE and not bare.is_failure:
                story = await with_evidence(engine.inspector, bare)
                lines = [heading_of(story).text.removeprefix(f"{WORSE} "), *(line.text for line in body(story))]
                messages.append("\n".join(map(printable, [*lines, "With --soak, this fails the wait."])))
    return messages


async def _details(engine: Engine, status: SpecStatus | None, finding: Finding, terms: Terms) -> list[str]:
    lines = []
    if finding.last_lines:
        lines += ["last lines:", *(f"  {line[:LINE_LENGTH]}" for line in excerpt(finding.last_lines, LAST_LINES))]
    if status and (blocker := finding.blocker):
        told = _as_now_known(blocker, status)
        others = list(_other_failures(status, blocker))
        alike = [root for root in others if root_of(root) == root_of(told)]
        story = await with_evidence(engine.inspector, Story(status.context, [told, *alike]))
        is_taken_care_of = terms.rolls_back and any(step.rolls_back for step in story.steps)
        lines += (line.text for line in body(story) if not (is_taken_care_of and line.part is Part.STEP))
        unrelated = [root for root in others if root_of(root) != root_of(told)]
        lines += (f"also failing: {root.ref}: {cause_of(root.verdict)}" for root in unrelated[:_MOST_OTHERS])
    return lines


def _as_now_known(blocker: TreeNode, status: SpecStatus) -> TreeNode:
    """The blocker as it was when the wait ended. If its tree still has that fault, more may be known of it by now."""
    own = blocker.verdict.diagnosis or Diagnosis(Code.ROLLING_OUT, blocker.ref, "")
    same = (root for root in status.roots if (root.verdict.subject, root.verdict.code) == (own.subject, own.code))
    latest = next((root.verdict for root in same if not root.is_an_echo), replace(blocker.verdict, diagnosis=own))
    return replace(blocker, verdict=latest)


def _other_failures(status: SpecStatus, blocker: TreeNode) -> Iterator[TreeNode]:
    """So that one run of a pipeline tells of them all."""
    declared = Declared(status.spec)
    for root in status.roots:
        if (target := declared.of(root.ref)) and is_no_part_of_a_deploy(target):
            continue
        diagnosis = root.verdict.diagnosis
        has_a_fault_of_its_own = root.is_broken and diagnosis and not diagnosis.awaits
        if has_a_fault_of_its_own and all(node.ref != blocker.ref for node in root.walk()):
            yield root
