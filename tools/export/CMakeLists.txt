# The formats of other viewers.
