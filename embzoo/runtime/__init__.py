"""What a running stage is given: threads, memory, scratch files, progress and kernels."""
