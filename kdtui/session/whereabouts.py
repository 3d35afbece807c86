"""A forward stays where it was started, so after a switch of context or namespace kdtui must say where that is."""

from kdtui.discovery.engine import Engine
from kdtui.model.forward import ForwardStatus
from kdtui.model.kubernetes.objects import Place
from kdtui.model.spec import ALL_NAMESPACES


def left_behind(engine: Engine) -> list[ForwardStatus]:
    """The forwards whose specs are no longer in view in the place that they lead to."""
    return [forward for forward in engine.forwards.statuses if not _is_in_view(forward, engine)]


def place_name(place: Place) -> str:
    return f"{place.context} · {'all namespaces' if place.namespace == ALL_NAMESPACES else place.namespace}"


def _is_in_view(forward: ForwardStatus, engine: Engine) -> bool:
    spec = engine.status(forward.spec)
    if spec:
        return Place(spec.context, spec.namespace) == forward.place
    return forward.place in engine.places and not engine.synced.is_set()  # Its automatic spec may be still to come.
