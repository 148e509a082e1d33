"""What every layer needs: compiled kernels, threads, progress and safe writes."""
