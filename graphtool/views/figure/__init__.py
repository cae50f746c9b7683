"""The default picture of a large graph: an overview of the model, and a panel for each kind of block."""
