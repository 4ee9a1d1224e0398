"""Methods for squared loss, which depends on the rows only through X'X and X'y."""
