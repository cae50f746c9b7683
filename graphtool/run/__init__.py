"""The commands that run the user's code and watch it."""
