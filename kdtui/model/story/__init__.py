"""Why something is not well, told in full. `w`, `kdtui why` and a failed wait all tell the same story."""
