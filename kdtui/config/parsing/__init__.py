"""From bytes to typed values, with a file and line for each mistake."""
