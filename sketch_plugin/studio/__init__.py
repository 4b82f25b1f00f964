"""Draw in the browser. `docs/studio.md` describes the pages; `server.serve` starts them."""
