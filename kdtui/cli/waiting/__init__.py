"""The wait that `wait` and `apply --wait` share."""
