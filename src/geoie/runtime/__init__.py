"""What every layer needs: compiled kernels, threads, progress bars and atomic writes."""
