"""Tables: `reading` finds the cells, `values` finds the numbers, `encoding` makes network inputs."""
