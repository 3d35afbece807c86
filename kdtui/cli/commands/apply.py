"""`kdtui apply`: a server-side apply."""

import asyncio
from argparse import Namespace
from contextlib import suppress

from kdtui.cli.headless import run_headless
from kdtui.cli.output.report import Report
from kdtui.cli.session_options import session_options
from kdtui.cli.waiting.wait import Wait, terms_of
from kdtui.model.applied import Applied, Manifest, Outcome, by_shared_error, some_of
from kdtui.model.documents import diff_lines
from kdtui.model.errors import InputError
from kdtui.model.spec import Spec
from kdtui.session.session import Session

_SYNC_SECONDS = 30  # A watch that hangs must not keep the deploy from going out.


def run(arguments: Namespace) -> int:
    command = "apply --dry-run" if arguments.dry_run else "apply"
    report = Report(command, arguments.output, arguments.summary, with_diff=arguments.diff)
    return report.around(lambda: _run(arguments, report))


def _check_flags(arguments: Namespace) -> None:
    if not (arguments.filename or arguments.kustomize):
        raise InputError("Say what to apply, with -f PATH or -k DIR.")
    if arguments.rollback and not arguments.wait:
        raise InputError("--rollback goes with --wait.")
    if arguments.dry_run and arguments.wait:
        raise InputError("A dry run changes nothing, so there is nothing to --wait for.")


def _run(arguments: Namespace, report: Report) -> int:
    terms = terms_of(arguments)
    _check_flags(arguments)
    options = session_options(arguments)
    if options.more_namespaces:
        raise InputError("An apply goes to one namespace at a time.")

    async def command(session: Session) -> int:
        if not arguments.dry_run:
            session.workspace.check_writable(session.place().context)
        if not arguments.wait:
            if not arguments.record:
                session.engine.set_specs([])  # A role that may apply need not be allowed to watch.
            return await _apply(session, arguments, report)
        # Before the first request, or a quick Job could be gone again unseen.
        wait = Wait(session.engine, terms, report)
        with suppress(TimeoutError):
            async with asyncio.timeout(_SYNC_SECONDS):
                await session.engine.synced.wait()
                session.engine.statuses()  # So that it is known which revisions work, should one be rolled back.
        return await _apply(session, arguments, report) or await wait.run(report.applied)

    return run_headless(options, command)


async def _manifests(session: Session) -> list[Manifest]:
    workspace = session.workspace
    names = [spec.name for spec in workspace.specs if spec.manifests]
    manifests = [manifest for name in names for manifest in await workspace.manifests(name, is_launch=True)]
    if not manifests:
        raise InputError("These are Tilt's own objects, which are not applied to a cluster. Watch them with kdtui -f.")
    return manifests


async def _apply(session: Session, arguments: Namespace, report: Report) -> int:
    where = Spec(name="", context=session.workspace.context, namespace=session.workspace.namespace)
    manifests = await _manifests(session)
    results = session.engine.apply(where, manifests, dry_run=arguments.dry_run, force=arguments.force_conflicts)
    async for applied in results:
        report.applied.append(applied)
        _tell(applied, report, dry_run=arguments.dry_run)
        if arguments.diff:
            report.show(*diff_lines(applied.before, applied.after))
    for error, failed in by_shared_error(report.applied).items():
        report.failure(f"{some_of(failed)} not applied: {error}")
    return max(applied.exit_code for applied in report.applied)


def _tell(applied: Applied, report: Report, *, dry_run: bool) -> None:
    if applied.outcome is not Outcome.FAILED:
        where = f" in {applied.ref.namespace}" if applied.ref.namespace else ""
        report.show(f"{applied.ref} {applied.outcome}{where}{' (dry run)' if dry_run else ''}")
    elif not applied.is_error_shared:
        advice = "\nDrop these fields from the manifest, or pass --force-conflicts to take them over."
        report.failure(f"{applied.origin}: {applied.ref} was not applied: {applied.error}{advice * applied.conflict}")
    if applied.unchecked:
        report.notice(f"{applied.origin}: {applied.ref} was not checked by the server, because {applied.unchecked}.")
    for warning in applied.warnings:
        report.notice(f"{applied.origin}: {applied.ref}: warning: {warning}")
