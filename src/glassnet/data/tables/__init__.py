"""Tables: `reading` finds the cells, `values` the numbers, and `learning` what the columns are.

`encoding` then makes network inputs of them.
"""
