"""Fitting, predicting and evaluating with tables that are never whole in memory."""
