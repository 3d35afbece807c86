"""Port-forward tunnels: `pool.py` shares the connections that carry them, and `dialer.py` opens those."""
