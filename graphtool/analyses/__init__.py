"""What is worked out about a program: cost, memory, sharding and time."""
