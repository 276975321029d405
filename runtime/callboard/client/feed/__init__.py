"""One websocket through which other processes watch and drive a runtime. See docs/feed.md."""
