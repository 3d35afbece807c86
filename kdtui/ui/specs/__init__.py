"""The list of specs, and the form that edits one."""
