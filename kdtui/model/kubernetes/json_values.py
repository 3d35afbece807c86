"""Plain JSON values, in which any shape may stand where another is expected."""

from typing import Any

Document = dict[str, Any]
"""A whole object, or a part of one."""


def mapping(value: Any) -> Document:
    return value if isinstance(value, dict) else {}


def mappings(value: Any) -> list[Document]:
    return [item for item in value if isinstance(item, dict)] if isinstance(value, list) else []
