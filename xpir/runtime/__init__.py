"""Running programs: the NumPy executor, and the engines that hand a program to another runtime."""
