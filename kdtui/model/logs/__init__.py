"""Log lines and their cursor, the records that they form, and what those say."""
