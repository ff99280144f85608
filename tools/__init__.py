"""Scripts that set up and build the project. They are not part of the package."""
