"""What an action would do, to the object as it was then."""

from msgspec import Struct

from kdtui.discovery.operations import writes
from kdtui.model.errors import KdtuiError
from kdtui.model.health.wording import step_words
from kdtui.model.kubernetes.json_values import Document
from kdtui.model.kubernetes.kinds import Kind
from kdtui.model.kubernetes.objects import Ref, Resource
from kdtui.model.operations import steps
from kdtui.model.operations.doubts import Doubt, Weight
from kdtui.model.operations.rollback import ABORT
from kdtui.model.operations.steps import Step
from kdtui.model.rollouts.history import Revision
from kdtui.model.verdict import Deployer

_MOST_DOUBTS = 2


class Proposal(Struct, frozen=True):
    context: str
    ref: Ref  # The object that is written.
    kind: Kind
    shown: Resource  # As it was when this was worked out.
    step: Step
    deployer: Deployer | None = None
    is_unattended: bool = False
    target: Revision | None = None  # Of a rollback, like the next.
    doubts: tuple[Doubt, ...] = ()

    @property
    def effect(self) -> str:
        return f"It {self.step.effect}"

    @property
    def warnings(self) -> tuple[str, ...]:
        doubts = [doubt.text for doubt in self.doubts if doubt.weight is not Weight.UNCHECKED]
        if len(doubts) > _MOST_DOUBTS:  # The question must fit on a small screen.
            doubts[_MOST_DOUBTS - 1 :] = [f"So were {len(doubts) - _MOST_DOUBTS + 1} more objects."]
        return *self.step.cautions, *doubts, *self.about_its_deployer

    @property
    def about_its_deployer(self) -> tuple[str, ...]:
        if not (deployer := self.deployer):
            return ()
        way_back = (step_words(deployer.way_back),) if self.target and deployer.way_back else ()
        return f"It is deployed by {deployer}. {deployer.about_a_change}", *way_back

    def check(self, live: Document | None) -> Document:
        """Raises unless the object is as it was shown."""
        live = writes.the_same_object(self.ref, live)
        now = steps.resource_of(live)
        was_promoted = self.step.patch == ABORT and now.get("status.stableRS") != self.shown.get("status.stableRS")
        if was_promoted or not steps.is_as_it_was(self.shown, now, may_be_scaled=self.step.subresource != "scale"):
            raise has_changed(self.ref, is_unattended=self.is_unattended)
        return live


def has_changed(ref: Ref, *, is_unattended: bool) -> KdtuiError:
    if is_unattended:
        return KdtuiError("Someone has changed it since it failed, and their change stays.")
    return KdtuiError(f"{ref} has changed since it was shown. Nothing was done, so look again.")
