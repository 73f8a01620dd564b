"""The messages of Kiln's protocol, for programs that speak it themselves."""
