"""`kdtui wait`: waits, and explains a failure."""

from argparse import Namespace

from kdtui.cli.headless import mistyped_namespaces, run_headless, tell_of_missing_features
from kdtui.cli.output.report import Report
from kdtui.cli.session_options import session_options
from kdtui.cli.waiting.wait import Wait, terms_of
from kdtui.model.errors import InputError
from kdtui.session.session import Session


def run(arguments: Namespace) -> int:
    report = Report("wait", arguments.output, arguments.summary)
    return report.around(lambda: _run(arguments, report))


def _run(arguments: Namespace, report: Report) -> int:
    terms = terms_of(arguments)
    options = session_options(arguments)
    if not (options.targets or arguments.filename):
        raise InputError("Say what to wait for, as in: kdtui wait deploy/web")

    async def command(session: Session) -> int:
        specs = session.workspace.specs
        if terms.goal == "applied" and not any(spec.objects for spec in specs):
            raise InputError("--for applied compares with manifests. Name them with -f or -k.")
        for place in session.engine.places if terms.rolls_back else ():
            session.workspace.check_writable(place.context)
        if any(spec.release for spec in specs):  # A kind that cannot be listed may hide part of it.
            tell_of_missing_features(session, report.notice)
        code = await Wait(session.engine, terms, report).run()
        for message in await mistyped_namespaces(session):  # Only now, since the deploy may be what makes one.
            report.notice(message)
        return code

    return run_headless(options, command)
