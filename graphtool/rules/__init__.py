"""What a program must not do: budgets, and arrays that are replicated."""
