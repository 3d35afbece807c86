"""Config files: reading them, and saving specs in them."""
