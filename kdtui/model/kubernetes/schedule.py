"""When a CronJob's schedule calls for a run."""

from collections.abc import Iterator
from datetime import UTC, datetime, timedelta, timezone, tzinfo
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from cronsim import CronSim, CronSimError

from kdtui.model.kubernetes.objects import Resource
from kdtui.model.time import NEVER

_MACROS = {
    "@hourly": "0 * * * *",
    "@daily": "0 0 * * *",
    "@midnight": "0 0 * * *",
    "@weekly": "0 0 * * 0",
    "@monthly": "0 0 1 * *",
    "@yearly": "0 0 1 1 *",
    "@annually": "0 0 1 1 *",
}
_ALL_OFFSETS = tuple(timezone(timedelta(minutes=minutes)) for minutes in range(-12 * 60, 14 * 60 + 1, 15))


def possible_next_runs(cron_job: Resource, after: datetime) -> Iterator[datetime]:
    """One time for each zone that it may run in. It is NEVER for a schedule or a zone that cannot be read."""
    schedule = str(cron_job.get("spec.schedule"))
    expression = _MACROS.get(schedule, schedule.replace("?", "*"))
    try:
        for zone in _zones_of(cron_job):
            yield next(CronSim(expression, after.astimezone(zone)), NEVER)
    except (CronSimError, ZoneInfoNotFoundError, ValueError, OSError):
        yield NEVER


def _zones_of(cron_job: Resource) -> tuple[tzinfo, ...]:
    """With no `timeZone` it runs in the controller's, which the API does not tell."""
    name = cron_job.get("spec.timeZone")
    return (ZoneInfo(str(name)),) if name else (UTC, *_ALL_OFFSETS)
