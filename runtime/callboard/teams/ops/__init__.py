"""Every operation on teams and their tickets."""
