"""What is in memory when: as the compiler has assigned it, or else estimated."""
