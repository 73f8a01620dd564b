"""The caller's arrays, whatever their library, seen as bytes on the host or on a GPU."""
