"""What runs in the judge's own processes, which have PyTorch."""
