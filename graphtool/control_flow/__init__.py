"""Run rewritten control flow: as Python on Python values, and as cond, while_loop and scan on traced ones."""
