"""Whole models: a neuron, a network of layers, a transformer."""
