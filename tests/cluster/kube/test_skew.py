from datetime import timedelta
from email.utils import format_datetime

import pytest
from aiohttp import web

from kdtui.cluster.kube.transport import corrected_skew
from tests.cluster.kube.conftest import PODS, PODS_PATH
from tests.cluster.kube.fake_api import EMPTY_LIST
from tests.support.world import START


def date(seconds):
    return format_datetime(START + timedelta(seconds=seconds), usegmt=True)


@pytest.mark.parametrize(
    ("known", "header", "took", "expected"),
    [
        pytest.param(0, date(0), 0, 0, id="a right clock"),
        pytest.param(0, date(-1), 0, 0, id="another server, a second off"),
        pytest.param(0, date(20), 20, 0, id="a slow answer"),
        pytest.param(0, date(-300), 0, -299.5, id="five minutes ahead"),
        pytest.param(0, date(300), 0, 300.5, id="five minutes behind"),
        pytest.param(-299.5, date(-299), 0, -299.5, id="no jitter"),
        pytest.param(-299.5, date(0), 0, 0.5, id="the clock has been set"),
        pytest.param(7, "", 0, 7, id="no header"),
        pytest.param(7, "soon", 0, 7, id="no date"),
        pytest.param(7, "Sat, 14 Mar 2026 12:04:00", 0, 7, id="no time zone"),
        pytest.param(7, "Fri, 31 Dec 9999 23:59:50 GMT", 0, 7, id="the end of time"),
    ],
)
def test_the_skew_changes_only_when_an_answer_does_not_fit_it(known, header, took, expected):
    skew = corrected_skew(timedelta(seconds=known), header, START, START + timedelta(seconds=took))
    assert skew.total_seconds() == expected


async def test_a_cluster_learns_the_skew_from_its_first_answer(api, setup):
    async def answer(_):
        return web.json_response(EMPTY_LIST, headers={"Date": date(-300)})

    api.routes[PODS_PATH] = answer
    setup.write()
    async with setup.connect() as cluster:
        await cluster.page(PODS)
        assert cluster.clock_skew.total_seconds() == -299.5
