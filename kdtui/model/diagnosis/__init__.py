"""The rules that say whether an object is well, and why not."""
