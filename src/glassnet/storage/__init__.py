"""Saving and loading. Everything is safetensors and JSON; nothing is ever pickled."""
