"""The `numba` engine. It turns a captured tape into a list of calls to small generated kernels.

simplify  rewrites the tape into fewer kinds of step
fuse      gathers elementwise steps into loops
lower     turns steps into kernel calls on strided views (loops, products, rows write the source)
plan      gives every view an address, and runs the calls
runner    walks the list of calls, sharing the large ones among threads
cache     compiles source with Numba (in terms of vectors and curves) and keeps the result on disk
"""
