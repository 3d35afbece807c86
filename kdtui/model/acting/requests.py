"""What a user can ask to have done to one object."""

from msgspec import Struct


class Rollback(Struct, frozen=True):
    revision: int | None = None  # None: the last one that worked.
    may_resume: bool = True  # If it is paused.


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
