"""What a user can ask for, on the command line, in a configuration, in Sphinx and in Python."""
