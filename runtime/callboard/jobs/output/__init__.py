"""Reading what jobs have written. `callboard.keeper.spool` does the writing."""
