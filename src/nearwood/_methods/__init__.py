"""`KDTree`'s methods, by job. Each checks its arguments, takes the snapshot and hands over."""
