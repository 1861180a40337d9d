"""The `fewmark` command: parse, call, show. Heavy libraries are imported inside the commands."""
