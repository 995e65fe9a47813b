"""The course's exercises worked step by step, for any numbers.

Every result comes from a recording of the code that really runs, in float64. Only the terms that
pen and paper need and a recording lacks, such as each product of a sum, are written out here.
"""
