"""What a stage is: its options, its contracts, and the hooks that declare it."""
