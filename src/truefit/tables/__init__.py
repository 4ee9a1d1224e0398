"""From a file or a data frame to typed columns, and from those to features."""
