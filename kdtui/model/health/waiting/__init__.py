"""The policy of `kdtui wait`. It judges nothing itself, and leaves out what was not given or is not of this deploy.

`readiness` and `ending` turn verdicts into `findings`, for each goal. `crashes` says which crashes count.
"""
