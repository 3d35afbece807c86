"""A made-up credential, in each form and place in which real ones turn up."""

import json


def lines(secret):
    """What programs print."""
    return [
        f"DB_PASSWORD={secret}",
        f"config: password: {secret}",
        f'{{"level": "debug", "apiKey": "{secret}", "user": "app"}}',
        f"settings = {{'client_secret': '{secret}'}}",
        f"GET https://api.example/v1/items?access_token={secret}&page=2",
        f"Authorization: Bearer {secret}",
        f"X-Api-Key: {secret}",
        f"Server=db;User Id=sa;Password={secret};Encrypt=true",
        f"+ mongosh -u root -p {secret}",
        f"+ sqlcmd -U sa -P {secret}",
        f"+ sshpass -p {secret} ssh deploy@host",
        f"+ rabbitmqctl add_user app {secret}",
        f"+ mysql -uroot -p{secret} shop",
        f"started with --token {secret}",
        f"STATEMENT: CREATE USER app WITH PASSWORD '{secret}'",
        f"POST https://hooks.slack.com/services/T000/B000/{secret} failed",
        f"Command '['mysql', '-u', 'app', '--password', '{secret}']' returned non-zero exit status 1.",
        f"['mysql', '-p{secret}']",
        f"['mongosh', '-p', '{secret}']",
        f"ValueError: Invalid header value b'Token {secret}'",
        json.dumps(json.dumps({"client_secret": secret})),
        f"map[Authorization:[Token {secret}] X-Api-Key:[{secret}]]",
        f"['curl', '-u', 'admin:{secret}']",
        f"{{'auth': ('admin', '{secret}'), b'password': b'{secret}'}}",
        f"{{\\'password\\': \\'{secret}\\'}}",
        f"postgres://app:\x1b[31m{secret}\x1b[0m@db/shop",
        f"[('password', '{secret}')]",
        f"redirect=postgres%3A%2F%2Fapp%3A{secret}%40db",
        f"token={'x' * 300}{secret}",
        f"\x1b[36mapi_key=\x1b[0m{secret}",
        f"\x1b[36mpassword\x1b[0m={secret}",
        f"-----BEGIN PRIVATE KEY-----\n{secret}{'A' * 40}\n-----END PRIVATE KEY-----",
        f"FATAL: cannot connect to postgres://app:{secret}@db:5432/shop",
    ]


def objects(secret, image, script="sleep 999"):
    """The last is a Deployment, web, that runs `script`."""
    variables = {
        "DB_PASSWORD": secret,
        "DB_CREDS": f"app:{secret}",
        "LICENSE_KEY": secret,
        "SMTP_PSWD": secret,
        "BROKER": f"amqp://app:{secret}@rabbit:5672/",
        "JDBC_URL": f"jdbc:postgresql://db/shop?user=app&password={secret}",
        "OTEL_EXPORTER_OTLP_HEADERS": f"x-team={secret}",
        "ALERTS_WEBHOOK_URL": f"https://chat.example/services/{secret}",
        "JAVA_OPTS": f"-Xmx1g -Ddb.password={secret}",
        "SETTINGS": f'{{"db": {{"password": "{secret}"}}}}',
    }
    commands = [
        f"mongosh -p {secret}",
        f"sqlcmd -P {secret}",
        f"sshpass -p {secret}",
        f"rabbitmqctl add_user a {secret}",
        f"echo {secret} | docker login --password-stdin",
    ]
    request = {"port": 80, "path": f"/ready?token={secret}", "httpHeaders": [{"name": "X-Api-Key", "value": secret}]}
    container = {
        "name": "app",
        "image": image,
        "command": ["sh", "-c", script, "--password", secret, f"--api-key={secret}"],
        "env": [{"name": name, "value": value} for name, value in variables.items()],
        "envFrom": [{"configMapRef": {"name": "settings"}}],
        "livenessProbe": {"httpGet": request, "initialDelaySeconds": 999},
        "lifecycle": {"preStop": {"exec": {"command": ["sh", "-c", "; ".join(commands)]}}},
        "terminationMessagePolicy": "FallbackToLogsOnError",
    }
    notes = {"kubernetes.io/change-cause": f"kubectl set env deploy/web TOKEN={secret}", "example.com/api-key": secret}
    template = {
        "metadata": {"labels": {"app": "web"}, "annotations": notes},
        "spec": {"terminationGracePeriodSeconds": 1, "containers": [container]},
    }
    files = {
        "application.yml": f"db:\n  password: {secret}\n  secretKey: |\n    {secret}\napi-keys:\n- {secret}\n",
        "values.yaml": f"env:\n  - name: DB_PASSWORD\n    value: {secret}\nclient_secret:\n  {secret}\n",
        "app.properties": f"port = 1\ndb.password = two {secret}\n",
        "redis.conf": f"requirepass {secret}\nuser app on >{secret} ~*\n",
        "wp-config.php": f"<?php\ndefine('DB_PASSWORD', '{secret}');\n",
        "settings.py": f'import os\nDB_PASSWORD = os.environ.get("DB_PASSWORD", "{secret}")\n',
        "beans.xml": f'<beans>\n<property name="password" value="{secret}"/>\n',
        "userlist.txt": f'"app" "{secret}"\n"admin" "{secret}"\n',
    }
    return [
        {"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "db"}, "stringData": {"anything": secret}},
        {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "settings"}, "data": variables | files},
        {
            "apiVersion": "apps/v1",
            "kind": "Deployment",
            "metadata": {"name": "web", "annotations": notes},
            "spec": {"selector": {"matchLabels": {"app": "web"}}, "template": template},
        },
    ]
