"""The file formats that tables come in, one a module."""
