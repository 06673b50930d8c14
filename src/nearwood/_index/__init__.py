"""What a tree holds: static trees, gathered as segments in an immutable snapshot."""
