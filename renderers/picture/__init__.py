"""Pictures of a view. Graphviz lays every one out, we write the SVG, and Typst turns that into PNG and PDF."""
