"""`kdtui forward`: port-forwards that survive redeploys."""

import sys
from argparse import Namespace
from collections.abc import Iterator
from typing import TextIO

from kdtui.cli.first_sync import first_sync
from kdtui.cli.output.streams import Writer, notice
from kdtui.cli.session import first_of, open_session
from kdtui.discovery.engine import Engine
from kdtui.model.errors import InputError
from kdtui.model.events import Event, Forwarded, Note
from kdtui.model.forward import Forward, ForwardStatus, bracketed, clashing_ports
from kdtui.model.routing import route
from kdtui.model.text import printable


def run(arguments: Namespace) -> int:
    named = 0 if arguments.selector or arguments.match or arguments.filename else 1
    arguments.targets, ports = arguments.targets[:named], arguments.targets[named:]
    forwards = tuple(map(Forward.parse, ports))
    if named > len(arguments.targets):
        raise InputError("Say what to forward, as in: kdtui forward deploy/web 8080:80")
    if any(forward.is_exposed for forward in forwards):
        raise InputError("To listen beyond this machine, use --address.")
    if port := next(clashing_ports(forwards), None):
        raise InputError(f"Local port {port} is used twice.")
    session = open_session(arguments)
    engine, specs = session.engine, session.workspace.specs
    if forwards and len(specs) != 1:
        raise InputError("Ports can be forwarded to only one target at a time.")
    if not forwards and not any(spec.forwards for spec in specs):
        raise InputError("Name a port, as in 8080:80, 8080:http, or :80 for any free local port.")
    if forwards:  # They take the place of a saved spec's own.
        for forward in (*specs[0].forwards, *forwards):
            engine.switch_forward(specs[0].name, forward, on=forward in forwards)
    engine.serve_forwards(arguments.address)
    engine.subscribe(lambda event: notice(event.message) if isinstance(event, Note) else None)

    async def command() -> int:
        writer = Writer()
        return await first_of(_serve(engine, writer), writer.until_broken())

    return session.run(command)


async def _serve(engine: Engine, writer: Writer) -> int:
    said: dict[tuple[str, Forward], ForwardStatus] = {}

    def report(event: Event) -> None:
        if isinstance(event, Forwarded):
            now = event.status
            before = said.get((now.spec, now.forward)) or ForwardStatus(spec=now.spec, forward=now.forward)
            said[now.spec, now.forward] = now
            for stream, line in _news(before, now):
                writer.send(stream, f"{printable(line)}\n".encode())

    code = await first_sync(engine)
    if code > 1:
        return code
    if all(flaws := [_flaw(engine, status) for status in engine.forwards]):
        raise InputError("\n".join(flaws))
    for status in engine.forwards:  # What has come to pass while the pods were being listed.
        report(Forwarded(status))
    engine.subscribe(report)
    return await writer.until_broken()


def _flaw(engine: Engine, status: ForwardStatus) -> str:
    try:
        if spec := engine.status(status.spec):
            route(spec, status.forward)
    except InputError as error:
        return str(error)
    return ""


def _news(before: ForwardStatus, now: ForwardStatus) -> Iterator[tuple[TextIO, str]]:
    if not before.addresses:
        remote = now.forward.remote or "the default port"
        yield from ((sys.stdout, f"Forwarding from {bracketed(it)}:{now.port} -> {remote}") for it in now.addresses)
    name = f"kdtui: {now.port or now.forward.local or now.forward}"
    if now.error and now.error != before.error:
        yield sys.stderr, f"{name}: {now.error}"
    if now.addresses and (now.pod != before.pod or not before.addresses):
        yield sys.stderr, f"{name} leads to {now.pod}:{now.pod_port}" if now.pod else f"{name} waits for a ready pod"
