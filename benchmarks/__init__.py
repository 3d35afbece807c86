"""kdtui beside k9s, stern and kubectl. See docs/performance.md."""
