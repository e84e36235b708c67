"""Between a table of bytes and the arrays of the fold."""
