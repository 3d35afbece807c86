"""What stands beside ownership: which objects point at which, and what that means for a workload."""
