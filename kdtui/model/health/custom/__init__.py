"""Reads the status of a custom resource, whose shape only convention fixes.

`signs` gathers what a status says. `meanings` interprets each sign, by a table of much used kinds or else by its
`words`. `judge` weighs the signs against each other.
"""
