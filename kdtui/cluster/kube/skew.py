"""Tells from `Date` headers how far this machine's clock is from the server's."""

from datetime import datetime, timedelta
from email.utils import parsedate_to_datetime

_RESOLUTION = timedelta(seconds=1)
_SLACK = timedelta(seconds=1)  # Behind a load balancer, several servers answer, each by its own clock.
_LARGEST = timedelta(days=365 * 100)


def corrected_skew(skew: timedelta, date: str, sent: datetime, received: datetime) -> timedelta:
    """`skew` stays for as long as it fits the answers, so a right clock is used as it is, and time does not jitter."""
    try:
        stamped = parsedate_to_datetime(date)
        least, most = stamped - received, stamped + _RESOLUTION - sent
    except (ValueError, TypeError, OverflowError):  # No header, or one that is no date in UTC.
        return skew
    fits = least - _SLACK <= skew <= most + _SLACK
    # A slow answer is stamped as it is sent, so its time lies near `received`.
    return skew if fits or abs(least) > _LARGEST else least + _RESOLUTION / 2
