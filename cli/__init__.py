"""The command line: options and printing, thin over the library."""
