"""The traversal, and the metrics and conditions that it is generic over."""
