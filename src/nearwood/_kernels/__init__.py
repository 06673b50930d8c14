"""All compiled code. It imports nothing from the rest of the package and trusts its arguments."""
