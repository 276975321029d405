"""Commands for work that is kept in a folder of documents."""
