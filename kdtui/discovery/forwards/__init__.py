"""Local ports that lead to a ready pod."""
