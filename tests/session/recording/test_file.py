"""The file: what it keeps out, and what becomes of a cut, a full disk, and one that is hostile."""

import gzip
import json
import os
import random
import zlib
from pathlib import Path

import pytest

from kdtui.cluster.recording import records
from kdtui.cluster.recording.reader import read_recording
from kdtui.model.errors import InputError
from kdtui.model.health.wording import cause_of
from kdtui.model.kubernetes import kinds
from kdtui.model.kubernetes.kinds import Kind
from kdtui.model.kubernetes.objects import LAST_APPLIED
from kdtui.model.logs.lines import message_of, stamp_of
from tests.session.recording.test_replay import FILE, LOGS, logged, replay, watch
from tests.support.world import START, a_world, spec, uid

pytestmark = pytest.mark.looptime

HEADER = json.dumps({"format": "kdtui-recording", "version": 1, "started": "2026-03-14T12:00:00Z"}).encode() + b"\n"


def messages(session):
    return [message_of(line) for log in logged(session).values() for record in log for line in record]


def notes(world):
    return [note.message for note in world.session.events.notes]


async def count_to(number, world):
    *_, pod = world.shop.deployment()
    await watch(world, spec("deploy/web"))
    for count in range(number):
        world.shop.log(pod, f"line {count}")
        await world.settle(records.LOG_SECONDS)  # So that each line is a record.
    return pod


async def test_it_is_private_and_holds_no_credential():
    secret = "swordfish"
    container = {
        "name": "app",
        "image": "app:1",
        "command": ["mysql", f"-p{secret}"],
        "args": [f"--password={secret}"],
        "readinessProbe": {"httpGet": {"path": f"/health?token={secret}"}},
        "env": [{"name": "API_TOKEN", "value": secret}, {"name": "URL", "value": f"amqp://app:{secret}@queue"}],
    }
    copy = json.dumps({"spec": {"containers": [container]}})
    metadata = {"annotations": {LAST_APPLIED: copy, "kapp.k14s.io/original": copy, "team": "payments"}}
    async with a_world(record=FILE) as world:
        shop = world.shop
        shop.update(shop.running("web", containers=[container]), metadata=metadata)
        documents = {"checks": f'[{{"community": "{secret}"}}]', "lines": f"a\n{secret}", "long": secret * 99}
        template = {"metadata": {"annotations": documents}, "spec": {"containers": [container]}}
        shop.create(kinds.CRON_JOB, "web", spec={"jobTemplate": {"spec": {"template": template}}})
        hook = f'Exec lifecycle hook ([sh -c PGPASSWORD={secret} psql]) for Container "app" failed'
        shop.wait(hooked := shop.pod("hooked"), "PostStartHookError", message=hook)
        shop.warn(hooked, "FailedPostStartHook", hook)
        shop.create(kinds.SECRET, "web", metadata={"annotations": {"copy": secret}}, data={"a": secret})
        shop.create(kinds.CONFIG_MAP, "web", data={"settings.ini": f"pw {secret}"})
        shop.create(Kind("db.example.com", "Database", "v1", "databases"), "web", spec={"auth": {"password": secret}})
        await watch(world, spec(*(f"{kind}/web" for kind in ("pod", "cronjob", "secret", "cm", "database"))))
        await world.settle(2)
        for root in world.status().roots:
            await world.engine.inspector.document("test", root.ref)
    text = gzip.decompress(Path(FILE).read_bytes()).decode()
    assert (secret in text, LAST_APPLIED in text, Path(FILE).stat().st_mode & 0o777) == (False, False, 0o600)
    assert [kept for kept in ("payments", "amqp://app:<hidden-", "settings.ini", '"auth"') if kept not in text] == []


async def test_a_replay_still_sees_that_a_masked_value_has_changed():
    def template(value):
        return {"template": {"spec": {"containers": [{"name": "app", "env": [{"name": "TOKEN", "value": value}]}]}}}

    async with a_world(record=FILE) as world:
        deployment, first, _ = world.shop.deployment()
        world.shop.update(first, spec=template("old"))
        for document in (deployment, world.shop.revision(deployment, 2)):
            world.shop.update(document, spec=template("new"))
        await watch(world, spec("deploy/web"))
    async with replay() as session:
        history = await session.engine.operator.history("test", session.engine.status("spec").roots[0].ref)
        assert history.words_of(history.current) == "env TOKEN changed"


async def test_lines_keep_their_bytes():
    odd = [b"caf\xe9 \x00 \x1b[31m", "é \u2028 \r".encode(), b"x" * 5 * 2**20]
    async with a_world(record=FILE, logs=LOGS) as world:
        pod = await count_to(0, world)
        world.shop.run_log(pod).write([stamp_of(START) + b" " + line for line in odd])
        await world.settle(2)
    async with replay() as session:
        assert [line[31:] for log in logged(session).values() for record in log for line in record] == odd


async def test_cut_anywhere_it_opens_up_to_there():
    async with a_world(record=FILE, logs=LOGS) as world:
        await count_to(20, world)
    whole = Path(FILE).read_bytes()
    counts = []
    for size in [*range(len(whole) // 2, len(whole), 97), len(whole)]:
        Path(FILE).write_bytes(whole[:size])
        async with replay() as session:
            counts.append(len(messages(session)))
            assert messages(session) == [f"line {count}" for count in range(counts[-1])]
    assert (counts == sorted(counts), len(set(counts)) > 10, counts[-1]) == (True, True, 20)


async def test_the_lines_of_a_container_that_never_pauses_are_on_disk_within_seconds():
    async with a_world(record=FILE, logs=LOGS) as world:
        pod = await count_to(0, world)
        for count in range(100):
            world.shop.log(pod, f"line {count}")
            await world.settle(0.25)
            found = read_recording(FILE).records
            written = sum(record.text.count(" line ") for record in found if isinstance(record, records.LogLines))
            assert written >= count - 4 * records.LOG_SECONDS


async def test_zeros_that_a_power_cut_has_left_are_no_damage():
    async with a_world(record=FILE, logs=LOGS) as world:
        await count_to(2, world)
    Path(FILE).write_bytes(Path(FILE).read_bytes() + bytes(100_000))
    async with replay() as session:
        assert messages(session) == ["line 0", "line 1"]


async def test_chatter_costs_only_the_oldest_lines_of_whoever_chatters(monkeypatch):
    monkeypatch.setattr(records, "MOST_BYTES", 200_000)
    async with a_world(record=FILE, logs=LOGS) as world:
        *_, noisy, quiet = world.shop.deployment(pods=2)
        await watch(world, spec("deploy/web"))
        world.shop.log(quiet, "the first line")
        for second in range(200):
            world.shop.log(noisy, *(f"chatter {second} {'x' * 100}" for _ in range(50)))
            await world.settle(1)
        world.shop.crash(quiet, "FATAL the incident")
        await world.settle(5)
        [note] = notes(world)
        assert "its oldest log lines make room" in note
    assert len(gzip.decompress(Path(FILE).read_bytes())) <= 200_000
    assert (Path(FILE).stat().st_mode & 0o777, [each.name for each in Path().glob("*deploy*")]) == (0o600, [FILE])
    async with replay() as session:
        assert "FATAL the incident" in cause_of(session.engine.status("spec").verdict)
        assert "lacks the oldest lines" in session.notices[0]
        assert {"the first line", f"chatter 199 {'x' * 100}"} <= set(messages(session))
    gaps = [each for each in read_recording(FILE).records if isinstance(each, records.LogLines) and each.mark == "gap"]
    assert [(gap.uid, "were dropped" in gap.text) for gap in gaps] == [(uid(noisy), True)]


async def test_once_objects_alone_fill_it_it_ends_and_its_replay_says_so(monkeypatch):
    monkeypatch.setattr(records, "MOST_RECORDS", 100)
    async with a_world(record=FILE, logs=LOGS) as world:
        pod = await count_to(3, world)
        for number in range(100):
            world.shop.update(pod, metadata={"labels": {"turn": str(number)}})
            await world.settle(1)
        assert (len(messages(world.session)), world.session.recorder.path) == (3, None)
        assert "has reached the limit" in notes(world)[-1]
    async with replay() as session:
        assert ["reached the limit" in session.notices[0], "no room for log lines" in session.notices[1]] == [True] * 2


async def test_one_whose_writer_was_killed_says_so():
    async with a_world(record=FILE, logs=LOGS) as world:
        await count_to(2, world)
        as_it_was = Path(FILE).read_bytes()
    async with replay() as session:
        assert session.notices == []
    Path(FILE).write_bytes(as_it_was)
    async with replay() as session:
        assert "was never finished" in session.notices[0]


async def test_with_a_bad_byte_anywhere_in_its_later_half_it_opens_up_to_there_and_says_so():
    async with a_world(record=FILE, logs=LOGS) as world:
        await count_to(20, world)
    whole = Path(FILE).read_bytes()
    counts = []
    for place in range(len(whole) // 2, len(whole), 97):
        Path(FILE).write_bytes(whole[:place] + bytes([whole[place] ^ 0xFF]) + whole[place + 1 :])
        async with replay() as session:
            counts.append(len(found := messages(session)))
            assert found[:-1] == [f"line {count}" for count in range(len(found) - 1)]
            assert session.notices or found[-1] == "line 19"  # Some bytes of a gzip header mean nothing.
    assert max(counts) >= 19


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs Linux")
async def test_a_full_disk_ends_only_the_recording():
    async with a_world(record=FILE, logs=LOGS) as world:
        pod = await count_to(3, world)
        [descriptor] = [each for each in Path("/proc/self/fd").iterdir() if each.resolve().name == FILE]
        os.dup2(full := os.open("/dev/full", os.O_WRONLY), int(descriptor.name))
        os.close(full)
        world.shop.log(pod, "too late")
        await world.settle(3)
        assert notes(world) == [f"Cannot write {FILE}: No space left on device. Nothing more is recorded."]
        assert messages(world.session)[-1] == "too late"
    async with replay() as session:
        assert messages(session)[:2] == ["line 0", "line 1"]


@pytest.mark.parametrize(
    ("path", "taken"), [(FILE, "deploy-3.jsonl.gz"), ("link", "link-2"), ("no/folder", None), (".", None)]
)
async def test_no_file_is_overwritten_and_the_session_goes_on(path, taken):
    for name in (FILE, "deploy-2.jsonl.gz"):
        Path(name).write_text("mine")
    Path("link").symlink_to("elsewhere")
    async with a_world(record=path, logs=LOGS) as world:
        await count_to(1, world)
        [note] = notes(world)
        assert (messages(world.session), world.session.recorder.path) == (["line 0"], taken and Path(taken))
        assert (taken or "Nothing is recorded") in note
    assert (Path(FILE).read_text(), Path("elsewhere").exists()) == ("mine", False)


def bomb(filler):
    packer = zlib.compressobj(1, wbits=31)
    return packer.compress(HEADER) + b"".join(packer.compress(filler * (2**20 // len(filler))) for _ in range(40))


@pytest.mark.parametrize(
    ("content", "refusal"),
    [
        (b"", "is not a kdtui recording"),
        (b"PK\x03\x04 and no more", "is a zip archive that cannot be opened"),
        (b"apiVersion: v1\n", "is not a kdtui recording"),
        (gzip.compress(b'{"format": "other", "version": 1}\n'), "is not a kdtui recording"),
        (gzip.compress(HEADER.replace(b": 1", b": 2")), "version 2 of the format"),
        (gzip.compress(HEADER.replace(b"2026", b"9999")), "is damaged"),
        (gzip.compress(HEADER), "has nothing to show"),
        (gzip.compress(HEADER) + b"x" * 100, "has damage or other text at line 2"),
        (gzip.compress(HEADER + b'{"type": "tick", "time": 1}\nnonsense\n'), "has damage or other text at line 3"),
        (gzip.compress(HEADER + b'{"type": "tick", "time": 1e300}\n'), "has damage"),
        (gzip.compress(HEADER + b'{"type": "tick", "time": 1, "a": ' + b"[" * 10**6 + b"\n"), "has damage"),
        (bomb(b" "), "a line is too long"),
        (bomb(b'{"type":"tick","time":1}\n'), "exceeds the limit"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
async def test_a_damaged_or_hostile_file_is_refused(content, refusal, monkeypatch):
    monkeypatch.setattr(records, "MOST_RECORDS", 10_000)
    Path(FILE).write_bytes(content)
    with pytest.raises(InputError, match=refusal):
        async with replay():
            pass


@pytest.mark.parametrize("seed", range(3))
async def test_odd_values_in_a_sound_file_end_in_a_refusal_or_a_replay(seed):
    rng = random.Random(seed)
    async with a_world(record=FILE, logs=LOGS) as world:
        world.shop.crash(await count_to(2, world), "boom")
        await world.settle(2)
    header, *lines = gzip.decompress(Path(FILE).read_bytes()).splitlines()
    for _ in range(40):
        altered = [json.loads(line) for line in lines]
        holder = rng.choice(altered)
        while isinstance(holder[key := rng.choice(list(holder))], dict) and holder[key] and rng.random() < 0.8:
            holder = holder[key]
        holder[key] = rng.choice(["", "(", "\x1b[2J", "2026-02-31T00:00:00.000000000Z x", 7, [], {}, None, ["("]])
        Path(FILE).write_bytes(
            gzip.compress(b"\n".join([header, *(json.dumps(each).encode() for each in altered), b""]))
        )
        try:
            async with replay() as session:
                session.engine.statuses()
                assert [note.message for note in session.events.notes if note.effect == "internal error"] == []
        except InputError:
            continue
