"""Reads the status of a custom resource, whose shape only convention fixes.

`signs` gathers what a status says. `meanings` interprets each sign, by the table in `known_kinds` or else by its
`words`. `rules` weighs the signs against each other, and `reading` is the entry.
"""
