"""What has happened in a namespace, in the order that shows what came first."""
