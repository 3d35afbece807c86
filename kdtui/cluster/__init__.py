"""The Cluster protocol, with a real implementation and an in-memory one."""
