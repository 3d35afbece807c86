"""The HTTP status in a line of an access log, whether that is text, JSON or logfmt."""

from kdtui.model.logs.record import without_colours
from kdtui.model.patterns import lazy_pattern

_METHOD = "(?:GET|HEAD|POST|PUT|PATCH|DELETE|OPTIONS)"
_STATUS = r"([1-4]\d\d|5[0-39]\d)"  # SMTP's 550 is none.
# Else it is a duration, a size or part of an address.
_END = r"(?![\w.,:/%-]\w|\w| ?(?:[mµun]?s|bytes|[kKM]?B)\b(?!=))"
_KEYS = (
    "(?:http[._]|res[._]|response[._]|http[._]response[._]|Downstream)?"
    "(?:status|Status|status_code|statusCode|StatusCode|httpStatus)|response_code|responseCode|responseStatus|http_code"
)
# Each has one group, for the status. The first match in a line counts, since a client chooses what follows it.
_FORMS = (
    rf'"{_METHOD} [^"]*+" (?:from \S++ - )?{_STATUS}{_END}',  # The common log format, Envoy, uvicorn, Django and chi.
    rf"""["'](?:{_KEYS})["'] ?: ?["']?{_STATUS}(?=["'\s,}}])""",
    rf' (?:{_KEYS})="?{_STATUS}{_END}',
    rf"{_METHOD} (?:/|http)\S*+ (?:HTTP/\S++ )?(?:- |-> |=> |responded )?{_STATUS}{_END}",  # morgan, Koa and ASP.NET.
    rf" {_STATUS} (?:[A-Z][A-Za-z ]{{1,30}}: )?{_METHOD} (?:- )?/",  # Tornado and Ktor
    rf"\| ++{_STATUS} ++\| ++[\d.]++\S*+ ++\|",  # Gin and Fiber
    rf"/[-+]?\d++/[-+]?\d++/[-+]?\d++/[-+]?\d++ {_STATUS} \+?\d",  # HAProxy
    rf"Completed {_STATUS} [A-Z]|Sent {_STATUS} in ",  # Rails and Spring; Phoenix.
    rf"\(HTTP/[\d.]++ {_STATUS}\)|\[{_STATUS}\]: {_METHOD} ",  # uWSGI; PHP's own server.
)
_ANSWER = lazy_pattern("|".join(_FORMS))
_NOT_THE_ANSWER = lazy_pattern(r'"(?:query|params|body|headers|upstream)": ?\{[^{}]*+\}')
_ANY_STATUS = lazy_pattern(r"""[ :="'\[m][1-5]\d\d[ "',}\])\x1b\r]|[ =][1-5]\d\d$""")
_ANY_5XX = lazy_pattern(r"5[01]\d(?!\d)|5[239]\d\b")
_PATH = lazy_pattern(r'[ "=]/([\w/.-]*+)')
_NAME = lazy_pattern(r"[A-Za-z_-]{1,40}")
_CHECK = "(?:health(?:[z_-]?check|z)?|read(?:yz?|iness)|live(?:z|ness)?|ping|metrics)"
# A whole path, alone or after a pod's address. `/patients/4/health` is none, and neither is a referer.
_PROBE = lazy_pattern(
    rf"""kube-probe|(?:[ "'=]|://[\d.:]++)(?:/(?:actuator|api|internal|status|v\d|q|-|_\w*+)(?=/))*+"""
    rf"/_*+{_CHECK}(?:/{_CHECK})?/?(?![\w/.-])"
)
_SEARCHED = 4000  # Characters. A line of JSON may have all of a request's headers before its status.


def status_in(line: str) -> int | None:
    line = line[:_SEARCHED]
    if not _ANY_STATUS.search(line):  # Most other lines end here, at a fraction of the cost.
        return None
    found = _ANSWER.search(f" {_NOT_THE_ANSWER.sub('', without_colours(line))}")
    return int(found[found.lastindex]) if found and found.lastindex else None


def route_in(line: str) -> str:
    """The first step of the request's path that names something. Empty if there is none."""
    found = _PATH.search(line, 0, _SEARCHED)
    steps = found[1].split("/") if found else []
    return next((step for step in steps if _NAME.fullmatch(step) and step != "api"), "")


def is_of_a_probe(line: str) -> bool:
    return _PROBE.search(line, 0, _SEARCHED) is not None


def is_a_5xx(line: str) -> bool:
    return _ANY_5XX.search(line, 0, _SEARCHED) is not None and (status_in(line) or 0) >= 500
