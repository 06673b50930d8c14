"""Building a tree: copying the points, dividing them by a rule, fitting boxes, deriving fans."""
