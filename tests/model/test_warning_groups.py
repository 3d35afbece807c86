import pytest

from kdtui.model.events import Subject, Warned
from kdtui.model.health.warning_groups import warning_groups
from kdtui.model.kubernetes.objects import ClusterEvent, Ref
from tests.support.world import START

SET = "web-7f9c8d6b5"
A, B, NEXT_REVISION = "web-7f9c8d6b5-x2k4q", "web-7f9c8d6b5-zzt7m", "web-5d4b6c9f7-x2k4q"
PULL = 'Failed to pull image "web:2": not found'
PROBE = 'Readiness probe failed: Get "http://{}:80/": dial tcp {}:80: connect: connection refused'
QUOTA = 'Error creating: pods "web-7f9c8d6b5-{}" is forbidden: exceeded quota: small'
SANDBOX = 'Failed to create pod sandbox: failed to setup network for sandbox "{}": no IP addresses available'
MOUNT = 'MountVolume.SetUp failed for volume "{0}" : secret "{0}" not found'


def warned(name, reason, message):
    subject = Subject("test", Ref("v1", "Pod", "shop", name, name), (), frozenset({"owner"}))
    return Warned(START, subject, ClusterEvent(reason=reason, message=message))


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
            ["Readiness probe failed: ", "Liveness probe failed: "],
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
    groups = warning_groups([warned(*warning) for warning in warnings], crashed=())
    assert [group.telling.warning.message for group in groups] == told
    assert sum(group.repeats for group in groups) == len(warnings)


def test_a_back_off_is_left_to_the_row_of_its_crash():
    warnings = [warned(name, "BackOff", "Back-off restarting failed container web") for name in (A, B)]
    assert [group.uids for group in warning_groups(warnings, crashed={A})] == [{B}]
