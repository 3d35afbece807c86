"""What an apply or an action sends."""
