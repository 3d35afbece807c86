"""A real cluster: kubeconfig, credentials, HTTP and tunnels."""
