"""The shipped configs: one file for each world, with what differs from the defaults."""
