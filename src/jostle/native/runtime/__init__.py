"""What runs compiled kernels: their memory, the code cache and the thread pool."""
