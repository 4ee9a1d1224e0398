"""Fitted encoders. A term is plain data that turns one or two columns into a block of features."""
