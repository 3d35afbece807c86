"""Watch an application through a Kubernetes deploy."""

__version__ = "0.2.0"
