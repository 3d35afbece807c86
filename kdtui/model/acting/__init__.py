"""The pure rules of the actions: what each would send, what it would do, and what would undo it."""
