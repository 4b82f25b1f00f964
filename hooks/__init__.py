"""Built-in plugins. Each is loaded through the `sketch_plugin` entry point."""
