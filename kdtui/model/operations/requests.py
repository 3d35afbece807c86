"""What a user can ask to have done to one object."""

from msgspec import Struct

from kdtui.model.kubernetes.objects import Resource


class Rollback(Struct, frozen=True):
    revision: int | None = None  # None: the last one that worked.
    # Set when nobody is asked first: the workload as it was when it failed. Then only what is safe is done.
    failed: Resource | None = None
    undoes_own_apply: bool = False


class Restart(Struct, frozen=True):
    pass


class PauseOrResume(Struct, frozen=True):
    pass


class Scale(Struct, frozen=True):
    replicas: int


class RunNow(Struct, frozen=True):
    pass


class DeletePod(Struct, frozen=True):
    pass


Request = Rollback | Restart | PauseOrResume | Scale | RunNow | DeletePod
