"""Sessions that share a roster, mail and a board of tickets."""
