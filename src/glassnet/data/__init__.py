"""Data as arrays: MNIST, toy sets, tables, images and text."""
