"""Results as something to look at. `pages` lays each one out once, in `blocks` that every format draws."""
