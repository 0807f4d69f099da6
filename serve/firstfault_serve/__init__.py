"""The HTTP service, its web page and the GitHub bot."""
