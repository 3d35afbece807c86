"""What the user stores: config, themes and keys."""
