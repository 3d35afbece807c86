"""The pane and the picker of port-forwards."""
