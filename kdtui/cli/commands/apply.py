"""`kdtui apply`: a server-side apply."""

import asyncio
from argparse import Namespace
from contextlib import suppress

from kdtui.cli.headless import run_headless
from kdtui.cli.output.streams import notice, show
from kdtui.cli.session_options import session_options
from kdtui.cli.waiting.wait import Wait, terms_of
from kdtui.discovery.waiting.waiter import Terms
from kdtui.model.applied import Applied, Outcome
from kdtui.model.errors import InputError
from kdtui.model.spec import Spec
from kdtui.model.text import printable
from kdtui.session.session import Session

_SYNC_SECONDS = 30  # A watch that hangs must not keep the deploy from going out.


def run(arguments: Namespace) -> int:
    terms = terms_of(arguments)
    if arguments.dry_run and arguments.wait:
        raise InputError("A dry run changes nothing, so there is nothing to --wait for.")

    async def command(session: Session) -> int:
        if not arguments.dry_run:
            session.workspace.check_writable()
        wait = await _start_watching(session, terms) if arguments.wait else None
        if not wait:
            session.engine.set_specs([])  # A role that may apply need not be allowed to watch.
        results = await _apply(session, dry_run=arguments.dry_run, force=arguments.force_conflicts)
        code = max(applied.exit_code for applied in results)
        return await wait.run(results) if wait and not code else code

    return run_headless(session_options(arguments), command)


async def _start_watching(session: Session, terms: Terms) -> Wait:
    """Before the first request, or a quick Job could be gone again unseen."""
    wait = Wait(session.engine, terms)
    with suppress(TimeoutError):
        async with asyncio.timeout(_SYNC_SECONDS):
            await session.engine.synced.wait()
    return wait


async def _apply(session: Session, *, dry_run: bool, force: bool) -> list[Applied]:
    workspace = session.workspace
    specs = [spec for spec in workspace.specs if spec.manifests]
    documents = [document for spec in specs for document in await workspace.documents(spec.name)]
    if not documents:
        raise InputError("These are Tilt's own objects, which are not applied to a cluster. Watch them with kdtui -f.")
    where = Spec(name="", context=workspace.context, namespace=workspace.namespace)
    results = []
    async for applied in session.engine.apply(where, documents, dry_run=dry_run, force=force):
        _report(applied, dry_run=dry_run)
        results.append(applied)
    return results


def _report(applied: Applied, *, dry_run: bool) -> None:
    if applied.outcome is Outcome.FAILED:
        advice = "\nPass --force-conflicts to take these fields over." if applied.conflict else ""
        notice(f"{applied.ref} was not applied: {applied.error}{advice}")
    else:
        where = f" in {applied.ref.namespace}" if applied.ref.namespace else ""
        show(printable(f"{applied.ref} {applied.outcome}{where}{' (dry run)' if dry_run else ''}"))
