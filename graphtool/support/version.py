"""The package's metadata reads this. Asking the metadata would take longer than drawing a small picture."""

VERSION = "0.3.0"
