from datetime import timedelta

import pytest

from kdtui.model.events import Happening, Sort, Subject
from kdtui.model.kubernetes.objects import ClusterEvent, Ref
from kdtui.model.timeline.entries import timeline_of, what_came_first
from kdtui.model.timeline.happenings import of_a_warning, without_doubles
from tests.support.world import START

SET = "web-7f9c8d6b5"
A, B, NEXT_REVISION = "web-7f9c8d6b5-x2k4q", "web-7f9c8d6b5-zzt7m", "web-5d4b6c9f7-x2k4q"
PULL = 'Failed to pull image "web:2": not found'
PROBE = 'Readiness probe failed: Get "http://{}:80/": dial tcp {}:80: connect: connection refused'
QUOTA = 'Error creating: pods "web-7f9c8d6b5-{}" is forbidden: exceeded quota: small'
SANDBOX = 'Failed to create pod sandbox: failed to setup network for sandbox "{}": no IP addresses available'
MOUNT = 'MountVolume.SetUp failed for volume "{0}" : secret "{0}" not found'


def pod(name):
    return Subject("test", Ref("v1", "Pod", "shop", name, name), (), frozenset({"owner"}))


def warned(name, reason, message):
    return of_a_warning(pod(name), ClusterEvent(reason=reason, message=message, last_timestamp=START))


def at(seconds, sort, name=A, **fields):
    key = f"{name} {fields.get('number', seconds)}"
    return Happening(START + timedelta(seconds=seconds), pod(name), sort, key, **fields)


def crash(seconds, number, name=A, detail="FATAL no queue", **fields):
    return at(seconds, Sort.CRASH, name, number=number, detail=detail, exit_code=1, **fields)


@pytest.mark.parametrize(
    ("warnings", "told"),
    [
        pytest.param(
            [(A, "Failed", "Error: ImagePullBackOff"), (B, "Failed", "Error: ErrImagePull"), (A, "Failed", PULL)],
            [PULL],
            id="a bad image and its echoes",
        ),
        pytest.param([(A, "Failed", "Error: ErrImagePull")], ["Error: ErrImagePull"], id="an echo alone"),
        pytest.param([(A, "Failed", PULL), (NEXT_REVISION, "Failed", PULL)], [PULL, PULL], id="two revisions"),
        pytest.param(
            [(A, "Failed", PULL), (A, "Failed", PULL.replace("web", "proxy"))],
            [PULL, PULL.replace("web", "proxy")],
            id="two images",
        ),
        pytest.param(
            [(A, "Unhealthy", PROBE.format(*["10.0.0.7"] * 2)), (B, "Unhealthy", PROBE.format(*["10.0.0.12"] * 2))],
            [PROBE.format(*["10.0.0.7"] * 2)],
            id="one probe on two pods",
        ),
        pytest.param(
            [(A, "Unhealthy", "Readiness probe failed: "), (A, "Unhealthy", "Liveness probe failed: ")],
            [
                f"{probe} probe failed: its command exited with an error, and printed nothing"
                for probe in ("Readiness", "Liveness")
            ],
            id="two probes",
        ),
        pytest.param(
            [
                (SET, "FailedCreate", QUOTA.format("bcdfg")),
                (SET, "FailedCreate", f"(combined from similar events): {QUOTA.format('x2k4q')}"),
            ],
            [QUOTA.format("bcdfg")],
            id="a quota, under ever new names",
        ),
        pytest.param(
            [(A, "FailedCreatePodSandBox", SANDBOX.format(letter * 64)) for letter in "ab"],
            [SANDBOX.format("a" * 64)],
            id="ever new sandboxes",
        ),
        pytest.param(
            [
                (A, "FailedMount", message)
                for message in (
                    "Unable to attach or mount volumes: timed out",
                    MOUNT.format("tls"),
                    MOUNT.format("key"),
                )
            ],
            [MOUNT.format("tls"), MOUNT.format("key")],
            id="two volumes",
        ),
    ],
)
def test_warnings_with_one_cause_are_one_matter(warnings, told):
    entries = timeline_of([warned(*warning) for warning in warnings])
    assert sorted(entry.told.detail for entry in entries) == sorted(told)
    assert sum(entry.count for entry in entries) == len(warnings)


def test_a_back_off_is_left_to_the_row_of_its_crash():
    warnings = [warned(name, "BackOff", "Back-off restarting failed container web") for name in (A, B)]
    entries = timeline_of([*warnings, crash(0, 1)])
    assert [(entry.told.sort, entry.told.subject.ref.name) for entry in entries] == [(Sort.WARNING, B), (Sort.CRASH, A)]


def test_repeats_stand_at_their_first_time_so_that_a_victim_does_not_seem_first():
    cause = [crash(seconds, number, "db-0") for number, seconds in enumerate((0, 20, 90), start=1)]
    entries = timeline_of([*cause, crash(5, 1)])
    assert [(entry.told.subject.ref.name, entry.time, entry.count) for entry in entries] == [
        ("db-0", START, 3),
        (A, START + timedelta(seconds=5), 1),
    ]
    assert entries[0].last == START + timedelta(seconds=90)


@pytest.mark.parametrize(
    ("crashes", "count"),
    [
        pytest.param([crash(0, 7, count=7), crash(60, 8)], 8, id="found afterwards, and then seen"),
        pytest.param([crash(50, 6), crash(55, 7), crash(0, 7, count=7)], 7, id="seen, and then found"),
        pytest.param([crash(0, 3, count=3), crash(0, 2, B, count=2)], 5, id="replicas"),
        pytest.param([crash(0, 1), crash(0, 1, B, detail="")], 2, id="a replica whose log was not read"),
        pytest.param([crash(0, 1, detail="no order 17"), crash(9, 2, detail="no order 18")], 2, id="other numbers"),
        pytest.param([crash(0, 1, f"sync-2981000{n}-x2k4q") for n in range(3)], 3, id="a CronJob's runs"),
    ],
)
def test_each_crash_counts_once(crashes, count):
    [entry] = timeline_of(without_doubles(crashes))
    assert entry.count == count


def test_within_one_second_a_change_goes_before_its_effects():
    happenings = [at(0.1, Sort.ERROR), crash(0, 1), at(0.9, Sort.REVISION), at(0.5, Sort.CONFIG)]
    assert [entry.told.sort for entry in timeline_of(happenings)] == [
        Sort.CONFIG,
        Sort.REVISION,
        Sort.CRASH,
        Sort.ERROR,
    ]


@pytest.mark.parametrize(
    ("happenings", "first"),
    [
        pytest.param([at(0, Sort.REVISION), crash(20, 1), at(90, Sort.REVISION)], 0, id="a change, and its undo"),
        pytest.param([at(0, Sort.REVISION), crash(900, 1), at(910, Sort.ERROR, count=50)], 900, id="no change is near"),
        pytest.param([crash(0, 1, "db-0"), at(1000, Sort.CONFIG), crash(1010, 1)], 1000, id="the latest of two"),
        pytest.param([at(0, Sort.REVISION), at(3, Sort.WARNING, count=2)], None, id="a probe as a pod starts"),
    ],
)
def test_what_came_first_in_the_latest_incident(happenings, first):
    entry = what_came_first(timeline_of(happenings))
    assert (entry and (entry.time - START).total_seconds()) == first


@pytest.mark.parametrize(("logged", "sorts"), [(59, [Sort.CRASH]), (0, [Sort.ERROR, Sort.CRASH])])
def test_an_error_that_is_a_crash_s_headline_is_told_only_if_it_began_earlier(logged, sorts):
    entries = timeline_of([at(logged, Sort.ERROR, "owner", detail="no queue"), crash(60, 1)])
    assert [entry.told.sort for entry in entries] == sorts


def test_a_change_that_was_seen_and_later_recalled_is_one_entry():
    seen = [at(10.4, Sort.REVISION, number=2), at(21.1, Sort.WRITE, detail="scaled to 0")]
    recalled = [at(10, Sort.REVISION), at(20, Sort.WRITE, detail="scaled to 0"), at(22, Sort.WRITE, detail="scaled up")]
    assert [entry.told for entry in timeline_of([*seen, *recalled])] == [seen[0], *recalled[1:]]


def test_a_scaling_that_was_found_after_an_outage_gives_way_to_its_event():
    dated, found = at(20, Sort.WRITE, detail="scaled to 0"), at(90, Sort.WRITE, detail="scaled to 0", is_dated=False)
    assert [entry.told for entry in timeline_of([found, dated])] == [dated]


@pytest.mark.parametrize("sort", [Sort.CRASH, Sort.WARNING])
@pytest.mark.parametrize(("pod_after", "rows"), [(B, [0, 100]), (A, [0])], ids=["a new pod", "the same pod"])
def test_a_template_that_is_shipped_again_fails_in_a_row_of_its_own(sort, pod_after, rows):
    workload = Subject("test", Ref("apps/v1", "Deployment", "shop", "web", "owner"), ())
    shipped = Happening(START + timedelta(seconds=90), workload, Sort.REVISION, "4", number=4)
    troubles = [at(0, sort, A, number=1, detail="no queue"), at(100, sort, pod_after, number=2, detail="no queue")]
    timeline = timeline_of([*troubles, shipped])
    assert [(entry.time - START).seconds for entry in timeline if entry.told.sort is sort] == rows
