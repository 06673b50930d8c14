"""How kernels are compiled and cached, with the help of private parts of Numba's compiler."""
