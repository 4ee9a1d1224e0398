"""Standard errors, tests and intervals.

What a saved model holds (`information`, `spread` and `summary`) needs no solver to load or to use.
"""
