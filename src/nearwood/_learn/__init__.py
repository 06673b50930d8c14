"""Predictions and votes from the values of neighbours."""
