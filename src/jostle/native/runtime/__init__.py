"""Python's side of the kernels: calling them, their memory, their code and the thread pool."""
