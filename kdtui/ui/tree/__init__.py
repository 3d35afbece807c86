"""The pane of owner trees, and the viewers for one object."""
