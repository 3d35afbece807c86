"""Failures that a user can act on. Each message is a whole sentence, fit to print."""

from collections.abc import Iterable
from difflib import get_close_matches


class KdtuiError(Exception):
    """An expected failure: it is shown as a sentence, never as a traceback."""

    exit_code = 1


class InputError(KdtuiError):
    """Bad usage, or a bad config, kubeconfig or manifest."""

    exit_code = 2


def did_you_mean(word: str, known: Iterable[str]) -> str:
    """A sentence to append to a message, or nothing when no known word is near."""
    near = get_close_matches(word, list(known), n=1)
    return f" Did you mean {near[0]}?" if near else ""
