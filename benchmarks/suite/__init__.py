"""The scenes, the engines that run them, and the measurements made of both."""
