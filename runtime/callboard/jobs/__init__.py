"""Commands and functions run in the background, with their groups, pools and output."""
