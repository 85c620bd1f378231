"""Checks that what worked with a release still works. `.ci/compatibility` runs them."""
