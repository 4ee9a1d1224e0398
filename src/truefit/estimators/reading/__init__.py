"""From what users pass in, wherever its rows are, to the parts of a problem."""
