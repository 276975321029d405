"""The least that any cold start on Trio and SQLite can take: two imports and one saved row."""

import os
import sqlite3

import trio


async def main():
    database = sqlite3.connect("bare.db")
    database.executescript(
        "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL;"
        "CREATE TABLE results (value); INSERT INTO results VALUES (1)"
    )
    os._exit(0)


trio.run(main)
