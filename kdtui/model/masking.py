"""Hides the literals that look like credentials. It is a guess, by their names and their shapes."""

import re
from collections.abc import Sequence
from typing import Any

from kdtui.model.lazy_pattern import lazy_pattern

HIDDEN = "<hidden>"

_WORD = lazy_pattern(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+")  # In SNAKE_CASE, kebab-case or camelCase.
# These count at the end of a longer word too, as in PGPASSWORD.
_CREDENTIAL_ENDINGS = ("password", "passwd", "passphrase", "secret", "token", "credential", "authorization")
# Of the words that end in "pass", bypass, compass and surpass are plain English.
_CREDENTIAL_WORD = lazy_pattern(
    r"(?!by|com|sur)\w*pass|\w*pwd|pw|(?:require|master)?auth|salt|dsn|cookie|(?:api|access|secret|private|master)?key"
)
# A name that ends in one of these tells where a credential is, or how it is used.
_ABOUT_A_CREDENTIAL = ("file", "path", "dir", "name", "namespace", "url", "host", "port", "ttl", "type", "mode")
_HARMLESS_VALUE = lazy_pattern(r"true|false|\$\(\w+\)|\$\{\w+\}|\$[A-Z_]+|")
# In each, the first group stays and the rest of the match is hidden.
_CREDENTIAL_SHAPES = (
    lazy_pattern(r"()-----BEGIN [A-Z ]*PRIVATE KEY.*", re.DOTALL),
    lazy_pattern(r"(://[^\s:/@]*:)(?!\d+/)\S{1,1000}(?=@)"),  # A URL's password.
    lazy_pattern(r"(://)[0-9A-Za-z_-]{20,}(?=@)"),  # A token in the place of a URL's user.
    lazy_pattern(r"((?<![\w.-])[\w.-]+:)\S{1,1000}(?=@(?:tcp|unix)\()"),  # In an address of Go's MySQL driver.
    lazy_pattern(r"(\b(?:mysql|mariadb)[^\n;|&]{0,200}? -p)\S+"),
    lazy_pattern(r"(\b(?:redis|valkey)-cli[^\n;|&]{0,200}? -a )(?![\"']?\$)\S+"),
    lazy_pattern(r"(\b\w+_header [\w-]*(?i:key|token|secret|authorization) )(?![\"']?\$)[^;\n]+"),  # For nginx.
    lazy_pattern(r"((?<!\S)(?:-u|--user) [^\s:]*[^\s:\d][^\s:]*:)\S+"),  # As curl takes a login.
    lazy_pattern(r"(\b(?:Bearer|Basic) )[\w.~+/=-]{6,}"),
    lazy_pattern(r"()(?<![\w-])eyJ[\w-]{8,}\.[\w-]+\.[\w-]*"),  # A JSON Web Token.
    lazy_pattern(r"()\b(?:AKIA|ASIA|AIza|gh[pousr]_|github_pat_|glpat-|xox[abprs]-|sk-|[sr]k_live_)[\w-]{16,}"),
    lazy_pattern(r"(hooks\.slack\.com/services/)\S+"),
)
# A name before its value: `name=`, `"name": `, `name: ` or `--name `. A colon before a port or `//` is an address.
_ASSIGNMENT = lazy_pattern(r"""(?<![\w.-])(?:[\w.-]+(?: *= *|["'] *: *|:(?!\d+\b|//) *)|-[\w.-]+ +(?![- ]))""")
_ASSIGNED = lazy_pattern(r""""(?:\\.|[^"\\])*"|'[^']*'|(?:(?i:bearer|basic|token) )?\S+""")
# Where the kubelet quotes from a pod's spec: a hook's command, and a probe's URL.
_QUOTATION = lazy_pattern(r"""(?<=lifecycle hook \(\[).*?(?=\]\) for |$)|https?://[^\s"]+""", re.DOTALL)
# All that is under such a field is a credential, unless it says where one is.
_HOLDS_CREDENTIALS = lazy_pattern(r"(?i).*(?:credentials|passwords|secrets|tokens|keys|secret_?data)")
_LONGEST_PLAIN_ANNOTATION = 500
_SMALLEST_SECRET_NUMBER = 1000
_FLAG = lazy_pattern(r"--?[\w.-]+")


def masked_literal(name: str, value: str) -> str:
    """Hides all of a value whose name is that of a credential, and else each part of it that looks like one."""
    if _names_a_credential(name) and not _HARMLESS_VALUE.fullmatch(value):
        return HIDDEN
    for shape in _CREDENTIAL_SHAPES:
        value = shape.sub(rf"\1{HIDDEN}", value)
    return _without_assigned_credentials(value)


def masked_annotation(name: str, value: str) -> str:
    """Tools copy a whole object or a config file into an annotation, each under a name of its own."""
    is_a_document = value.lstrip().startswith(("{", "[")) or "\n" in value or len(value) > _LONGEST_PLAIN_ANNOTATION
    return HIDDEN if is_a_document else masked_literal(name, value)


def masked_arguments(words: Sequence[str]) -> list[str]:
    """The same rule for a command line, where a value's name is before its `=`, or is the flag before it."""
    shown = []
    flag = ""
    for word in words:
        name, equals, value = word.partition("=")
        if _names_a_credential(flag) and not word.startswith("--"):
            shown.append(masked_literal(flag, word))
        elif word.startswith("-p") and word != "-p" and _runs(words, "mysql", "mariadb"):
            shown.append(f"-p{HIDDEN}")
        elif flag == "-a" and _runs(words, "redis-cli", "valkey-cli"):
            shown.append(masked_literal("password", word))
        elif flag in ("-u", "--user"):
            shown.append(masked_literal("", f"{flag} {word}").removeprefix(f"{flag} "))
        elif equals and _FLAG.fullmatch(name):
            shown.append(f"{name}={masked_literal(name, value)}")
        else:
            shown.append(masked_literal("", word))
        flag = word if _FLAG.fullmatch(word) else ""
    return shown


def masked_quotations(message: str) -> str:
    """For what the kubelet says. The rest of it is prose, in which `secret: x not found` hides nothing."""
    return _QUOTATION.sub(lambda quoted: masked_literal("", quoted[0]), message)


def masked_template(template: dict[str, Any]) -> dict[str, Any]:
    """A pod template with the same shape, in which each literal that looks like a credential is hidden."""
    return {key: _masked_field(key, value, template) for key, value in template.items()}


def masked_strings(value: Any, name: str = "") -> Any:
    """For a custom resource, any of whose fields may hold a credential."""
    if isinstance(value, dict):
        return {
            key: part if key == "message" else masked_strings(part, _name_of(key, value, name))
            for key, part in value.items()
        }
    if isinstance(value, list):
        return [masked_strings(item, name) for item in value]
    if isinstance(value, str):
        return masked_literal(name, value)
    is_a_number = isinstance(value, int) and value >= _SMALLEST_SECRET_NUMBER
    return HIDDEN if is_a_number and _names_a_credential(name) else value


def _name_of(key: str, holder: dict[str, Any], outer_name: str) -> str:
    """The name by which a field is judged."""
    if outer_name in ("data", "stringData"):  # As in a Secret.
        return "secret"
    if _HOLDS_CREDENTIALS.fullmatch(outer_name) and key not in (*_ABOUT_A_CREDENTIAL, "key", "kind", "secretName"):
        return outer_name
    if key == "value":
        return next((str(holder[label]) for label in ("name", "key") if label in holder), outer_name)
    return "" if key == "key" else key  # In a reference, a `key` only names a credential.


def _runs(words: Sequence[str], *programs: str) -> bool:
    return any(word.rpartition("/")[2].startswith(programs) for word in words[:3])


def _masked_field(key: str, value: Any, holder: dict[str, Any]) -> Any:
    match key, value:
        case "value", str():  # Of a variable or a header.
            return masked_literal(str(holder.get("name", "")), value)
        case "path", str():  # A probe's may have a query.
            return masked_literal("", value)
        case "command" | "args", list():
            return masked_arguments([str(word) for word in value])
        case "annotations", dict():
            return {name: masked_annotation(name, str(text)) for name, text in value.items()}
        case _, dict():
            return masked_template(value)
        case _, list():
            return [masked_template(item) if isinstance(item, dict) else item for item in value]
    return value


def _names_a_credential(name: str) -> bool:
    words = [word.lower() for word in _WORD.findall(name)]
    if not words or words[-1] in _ABOUT_A_CREDENTIAL:
        return False
    forms = [*words, *(word.removesuffix("s") for word in words)]
    return any(form.endswith(_CREDENTIAL_ENDINGS) or _CREDENTIAL_WORD.fullmatch(form) for form in forms)


def _without_assigned_credentials(text: str) -> str:
    """For a script, a connection string or JSON, which has names and values of its own."""
    pieces = []
    done = 0
    for assignment in _ASSIGNMENT.finditer(text):
        if assignment.start() < done or not _names_a_credential(assignment[0]):
            continue
        value = _ASSIGNED.match(text, assignment.end())
        if not value or value[0].startswith(f"{HIDDEN}@") or _HARMLESS_VALUE.fullmatch(value[0].strip('"')):
            continue
        pieces += [text[done : value.start()], HIDDEN]
        done = value.end()
    return "".join([*pieces, text[done:]])
