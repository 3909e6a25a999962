"""Tables of cases, read from files as people save them."""
