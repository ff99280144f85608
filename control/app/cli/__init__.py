"""The command line. Imports of the service wait until a command needs them, to keep it quick."""
