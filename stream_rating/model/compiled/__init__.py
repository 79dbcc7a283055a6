"""What the kernels are built on: numba's options and cache, and dual numbers."""
