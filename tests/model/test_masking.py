import json

import msgspec
import pytest
from hypothesis import given
from hypothesis import strategies as st

from kdtui.model.documents import comparable, diff_lines
from kdtui.model.kubernetes.objects import ClusterEvent
from kdtui.model.kubernetes.pod import Waiting
from kdtui.model.masking.config_files import masked_setting
from kdtui.model.masking.known import known_credentials
from kdtui.model.masking.literals import masked_arguments, masked_literal
from kdtui.model.masking.objects import credentials_in_object, masked_object, masked_part
from kdtui.model.masking.text import masked_text
from tests.support import canaries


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
        ('{"password": "a \\" b", "user": "app"}', '{"password": "<hidden>", "user": "app"}'),
        ("-Xmx1g -Ddb.password=hunter2", "-Xmx1g -Ddb.password=<hidden>"),
        ("-----BEGIN RSA PRIVATE KEY-----\nabc", "<hidden>"),
        ("curl -u admin:hunter2 db", "curl -u admin:<hidden> db"),
        ("curl -H Authorization: Bearer abc db", "curl -H Authorization: Bearer <hidden> db"),
        ("mysql -uroot -phunter2 shop; mkdir -p a", "mysql -uroot -p<hidden> shop; mkdir -p a"),
        ("redis-cli -h cache -a hunter2 ping; ls -a /tmp", "redis-cli -h cache -a <hidden> ping; ls -a /tmp"),
        ("proxy_set_header X-Api-Key hunter2; gzip on;", "proxy_set_header X-Api-Key <hidden>; gzip on;"),
        ("ghp_" + "a" * 36, "<hidden>"),
        ("1987dragon", "<hidden>"),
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
        ("UPSTREAM", "http://auth:8080/users?page=2"),
        ("QUEUE_HOST", "10.96.4.71"),
        ("TOKEN_SERVICE", "token-service:80"),
        ("MAX_TOKENS", "4096"),
        ("MAX_MEMORY", "64megs"),
        ("TIMEOUT", "30seconds"),
        ("ROUTING_KEY", "orders.created"),
        ("START", "gunicorn app.wsgi:application"),
        ("MAIN_CLASS", "com.acme.OrderServiceV1"),
        ("DB_HOST", "shop.c9akciq32.us-east-1.rds.amazonaws.com"),
        ("BROKERS", "kafka-0.kafka:9092,kafka-1.kafka:9092"),
        ("JAVA_OPTS", "-Xmx512m -XX:+UseG1GC -Dspring.profiles.active=prod"),
        ("SCHEDULE", "*/5 * * * *"),
        ("GIT_SHA", "9f8e7d6c5b4a39281706f5e4d3c2b1a09f8e7d6c"),
        ("GREETING", "Grüße aus Köln!"),
        ("SCRIPT", 'until nc -z db 5432; do echo "waiting for $HOST"; sleep 1; done'),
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
        (["-c", "redis --requirepass 'a b' --port 1"], ["-c", "redis --requirepass '<hidden>' --port 1"]),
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


@pytest.mark.parametrize("value", ["hunter2", "Tr0ub4dor&3", "9f8e7d6c5b4a3928", "ABCD-1234-EFGH-5678", "app:letmein"])
def test_a_value_that_is_not_plainly_harmless_is_hidden_under_an_ordinary_name(value):
    assert (masked_literal("SETTING", value), masked_arguments(["run", value])) == ("<hidden>", ["run", "<hidden>"])


@pytest.mark.parametrize(
    "text",
    [
        'MountVolume.SetUp failed for volume "token" : secret "db-creds-7h8k9m2bt4" not found',
        "couldn't find key password in Secret shop/db",
        "Secret/db-password: it does not exist",
        "◐ auth: Deployment/auth 0/1 ready",
        "✗ reset-password: reset-password-7d9f8b6c5-x2x9z exits 1",
        'FATAL: password authentication failed for user "app"',
        "Access denied for user 'app'@'10.0.0.1' (using password: YES)",
        "KeyError: 'DB_PASSWORD'",
        "SyntaxError: Unexpected token: EOF",
        "dial tcp auth:8080: connect: connection refused",
        "automountServiceAccountToken: false",
        "token = self.client.fetch_token(scope)",
        'password = os.environ["DB_PASSWORD"]',
        "DB_PASSWORD: required",
        "spring.datasource.password=${DB_PASSWORD}",
        "missing keys: ['password', 'username']",
    ],
)
def test_ordinary_sentences_stay_as_they_are(text):
    assert masked_text(text) == text


SECRETS = st.from_regex(r"[a-z]{3,6}[0-9]{1,3}[A-Z][A-Za-z0-9]{4,20}", fullmatch=True)


@given(SECRETS)
def test_no_line_gives_a_credential_away_or_is_changed_a_second_time(secret):
    for line in canaries.lines(secret):
        for text in (line, json.dumps({"msg": line})):
            masked = masked_text(text)
            assert (secret in masked, masked_text(masked), masked.count("\n")) == (False, masked, text.count("\n"))
        assert json.loads(masked)


@given(SECRETS | st.sampled_from(["correct-horse", "sunshine"]))
def test_no_object_gives_a_credential_away(secret):
    for document in canaries.objects(secret, "busybox"):
        assert secret not in json.dumps(masked_object(document))


def test_a_diff_says_that_a_hidden_value_has_changed():
    def pod(password):
        variables = [{"name": "PASSWORD", "value": password}, {"name": "TOKEN", "value": "same"}]
        return {"apiVersion": "v1", "kind": "Pod", "metadata": {}, "spec": {"containers": [{"env": variables}]}}

    changed = [line for line in diff_lines(*comparable(pod("old"), pod("new"))) if line[0] in "+-"]
    assert changed == ["-      value: <hidden>", "+      value: <hidden, changed>"]


@pytest.mark.parametrize(("password", "mark"), [("old", "<hidden>"), ("new", "<hidden, changed>")])
def test_a_diff_tells_whether_a_hidden_part_has_changed_beside_one_that_shows(password, mark):
    def settings(value):
        return {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {}, "data": {"DB": value}}

    _, after = comparable(settings("postgres://a:old@db1/x"), settings(f"postgres://a:{password}@db2/x"))
    assert after["data"] == {"DB": f"postgres://a:{mark}@db2/x"}


@pytest.mark.parametrize(
    "form",
    [
        "<name>ConnectionPassword</name>\n<value>%s</value>",
        '<entry key="database.password">%s</entry>',
        "- {name: SMTP_PASS, value: %s}",
        "- value: %s\n  name: DB_PASSWORD",
        '"secret": {"value": "%s"}',
        'password = """\n%s\n"""',
        "stats auth admin:%s",
    ],
)
def test_near_a_credential_s_name_in_a_file_of_any_format_only_plain_words_show(form):
    text = "# Settings\n" + form % "Zq#p@ss!w0rd"
    assert "Zq" not in masked_setting("settings", text)


def test_an_ordinary_config_file_stays_readable():
    text = """\
server:
  port: 8080
  ciphers: [ECDHE-RSA-AES128-GCM-SHA256]
auth:
  enabled: true
  issuer: https://login.example/realms/shop
  password: ${DB_PASSWORD}
volumes:
- name: token
  secret:
    secretName: api-token
proxy_set_header X-Real-IP $remote_addr;
proxy_pass http://backend:8080;
ssl_certificate_key /etc/tls/tls.key;
image: api:1.4.2-9fceb02
host: shop.c9akciq32.us-east-1.rds.amazonaws.com
'password' => env('DB_PASSWORD'),
"""
    assert masked_setting("app.yaml", text) == text


def test_a_credential_that_was_seen_under_its_name_is_hidden_where_it_has_none():
    values = {"password": "s3cret-Pw9", "user": "shop-app", "fallback-password": "postgres"}
    known_credentials.learn(credentials_in_object({"apiVersion": "v1", "kind": "Secret", "stringData": values}))
    assert masked_text("postgres rejects s3cret-Pw9 for shop-app") == "postgres rejects <hidden> for shop-app"
