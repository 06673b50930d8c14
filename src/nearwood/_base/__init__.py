"""What every layer needs: types, checks of input, threads, memory and files."""
