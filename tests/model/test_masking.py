import msgspec
import pytest

from kdtui.model.masking.literals import masked_arguments, masked_literal
from kdtui.model.masking.objects import masked_part
from kdtui.model.objects import ClusterEvent
from kdtui.model.pod import Waiting


@pytest.mark.parametrize(
    "name",
    [
        "DB_PASSWORD",
        "PGPASSWORD",
        "PGPASS",
        "SSHPASS",
        "DBPWD",
        "apiKey",
        "API_KEYS",
        "GITHUB_TOKEN",
        "DB_PASS",
        "client.secret",
        "MYSQL_PWD",
        "SENTRY_DSN",
    ],
)
def test_a_credential_s_name_hides_all_of_its_value(name):
    assert masked_literal(name, "two words") == "<hidden>"


@pytest.mark.parametrize(
    ("value", "shown"),
    [
        ("postgres://app:p@ss/w@db:5432/shop", "postgres://app:<hidden>@db:5432/shop"),
        ("redis://:hunter2@cache", "redis://:<hidden>@cache"),
        ("https://token:hunter2@git/repo", "https://token:<hidden>@git/repo"),
        ("app:hunter2@tcp(db:3306)/shop", "app:<hidden>@tcp(db:3306)/shop"),
        ("host=db password=hunter2 user=app", "host=db password=<hidden> user=app"),
        ("https://api/v1?token=hunter2", "https://api/v1?token=<hidden>"),
        ('{"password": "a \\" b", "user": "app"}', '{"password": <hidden>, "user": "app"}'),
        ("-Xmx1g -Ddb.password=hunter2", "-Xmx1g -Ddb.password=<hidden>"),
        ("-----BEGIN RSA PRIVATE KEY-----\nabc", "<hidden>"),
        ("curl -u admin:hunter2 db", "curl -u admin:<hidden> db"),
        ("curl -H Authorization: Bearer abc db", "curl -H Authorization: <hidden> db"),
        ("mysql -uroot -phunter2 shop; mkdir -p a", "mysql -uroot -p<hidden> shop; mkdir -p a"),
        ("redis-cli -h cache -a hunter2 ping; ls -a b", "redis-cli -h cache -a <hidden> ping; ls -a b"),
        ("proxy_set_header X-Api-Key hunter2; gzip on;", "proxy_set_header X-Api-Key <hidden>; gzip on;"),
        ("ghp_" + "a" * 36, "<hidden>"),
        ("eyJhbGciOiJub25lIn0.e30.abc", "<hidden>"),
    ],
)
def test_a_credential_is_hidden_under_any_name(value, shown):
    assert masked_literal("SETTING", value) == shown


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("TOKEN_FILE", "/run/token"),
        ("SECRET_NAME", "tls"),
        ("KEYCLOAK_REALM", "shop"),
        ("AUTH_ENABLED", "true"),
        ("PASSWORD", "$(OTHER)"),
        ("PASSWORD", ""),
        ("COMMAND", "run --user 1000:1000"),
        ("UPSTREAM", "http://auth:8080/users/a@b"),
    ],
)
def test_what_is_no_credential_stays(name, value):
    assert masked_literal(name, value) == value


@pytest.mark.parametrize(
    ("words", "shown"),
    [
        (["--password=a b", "--port=80"], ["--password=<hidden>", "--port=80"]),
        (["--token", "abc", "serve"], ["--token", "<hidden>", "serve"]),
        (["--no-auth", "--port", "80"], ["--no-auth", "--port", "80"]),
        (["-c", "redis --requirepass 'a b' --port 1"], ["-c", "redis --requirepass <hidden> --port 1"]),
        (["--db=mysql://a:b@c"], ["--db=mysql://a:<hidden>@c"]),
    ],
)
def test_arguments_are_named_by_their_flags(words, shown):
    assert masked_arguments(words) == shown


@pytest.mark.parametrize("shape", [ClusterEvent, Waiting])
@pytest.mark.parametrize(
    "message",
    [
        'Exec lifecycle hook ([sh -c PGPASSWORD=hunter2 psql]) for Container "app" failed',
        'Readiness probe failed: Get "http://10.0.0.1:80/health?token=hunter2": connection refused',
        "failed to fetch oauth token: unexpected status",
    ],
)
def test_what_the_kubelet_quotes_from_a_spec_is_masked(shape, message):
    event = msgspec.convert({"message": message}, shape)
    assert event.message == message.replace("hunter2", "<hidden>")


@pytest.mark.parametrize(
    "spec",
    [
        {"credentials": {"value": "hunter2"}},
        {"params": [{"key": "password", "value": "hunter2"}]},
        {"template": {"stringData": {"anything": "hunter2"}}},
        {"apiKeys": ["hunter2"]},
        {"token": 123456789},
    ],
)
def test_a_custom_resources_credential_is_hidden_but_no_reference_or_message(spec):
    harmless = {"secretKeyRef": {"name": "db", "key": "password"}, "message": "secret: db not found", "tokens": 3}
    masked = masked_part("spec", spec | harmless, is_custom=True)
    assert (repr(masked).count("<hidden>"), masked | harmless) == (1, masked)


def test_the_password_of_redis_is_hidden_in_a_command():
    assert masked_arguments(["redis-cli", "-a", "hunter2", "ping"]) == ["redis-cli", "-a", "<hidden>", "ping"]


def test_all_that_a_map_of_credentials_holds_is_hidden_but_for_references():
    reference = {"name": "db", "key": "pw"}
    spec = {"credentials": {"a": "x", "more": {"b": "y"}, "secretRef": reference}, "secretData": {"db": "z"}}
    assert masked_part("spec", spec, is_custom=True) == {
        "credentials": {"a": "<hidden>", "more": {"b": "<hidden>"}, "secretRef": reference},
        "secretData": {"db": "<hidden>"},
    }
