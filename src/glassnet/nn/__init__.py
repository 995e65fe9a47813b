"""The building blocks of networks, written with the core's primitives."""
