"""The lab: a local server over the library's own explanations, and a page that only draws them.

The page asks for one short piece of work at a time, training included. So nothing runs on for a
tab that was closed, and no visitor can hold up the others for long.
"""
