"""What is known of each op: one table for each dialect, and `ops` to look a node up in them."""
