"""FLOPs and bytes moved, by op and by module."""
