"""Every sentence: a module for each package, which words the notes that the package makes."""
