"""How values are spread over devices, and what moves between them."""
