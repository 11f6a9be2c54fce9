"""One module for each part of the console, with templates of the same name."""
