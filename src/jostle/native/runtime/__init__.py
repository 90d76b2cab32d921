"""Python's side of the kernels: calling them, their memory, the code cache and the thread pool."""
