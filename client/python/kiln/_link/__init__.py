"""Reaching a server and keeping a workspace on it. Nothing here knows of arrays or ops."""
