"""Collectors: what a search keeps of the points that it meets."""
