"""What is known of the objects beside a spec's trees. It holds up no sync, and makes nothing stale."""
