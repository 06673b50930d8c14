"""Each module here has `cases(options)`, which yields `harness.Case`s and does no work itself."""
