"""The adapter for stylegan2-ada-pytorch: the only code that imports or patches the host."""
