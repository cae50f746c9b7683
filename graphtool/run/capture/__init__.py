"""What `capture` records of a run: each program, and why it was compiled again."""
