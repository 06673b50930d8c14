"""Building a tree: split rules, the partition under them, and the steps that use both."""
