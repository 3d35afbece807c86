"""One run of kdtui: typed options in, a running engine out."""
