"""How kernels are compiled and cached: the one package that reaches into Numba."""
