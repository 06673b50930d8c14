"""One driver for each kind of search, and the executor that runs them."""
