"""Log streams that deliver each line once."""
